"""`dsmeans join`: make a site's key and its roster entry."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dsmeans.cli import options
from dsmeans.cli.printing import note, print_json
from dsmeans.errors import InputError


def join(
    consortium: Annotated[Path, Argument(metavar="CONSORTIUM", help="The file from `init`.")],
    name: Annotated[str, Argument(metavar="NAME", help="This site's name.")],
    address: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT", help="Where peers reach this site. Without, it only dials out."
        ),
    ] = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="For the key and the state. By default ./NAME.")
    ] = None,
    api: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The local API. By default 127.0.0.1:7480.")
    ] = None,
    proxy: Annotated[
        str | None, Option(metavar="URL", help="Dial peers through this HTTP proxy.")
    ] = None,
    min_rows: Annotated[
        int | None, Option(metavar="N", help="A higher floor for this site's own rows.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Make a site's key and enter it in the roster. Run again, it renews the certificate."""
    import shlex

    from dsmeans.node.config import joining
    from dsmeans.node.config.consortium import read_consortium, render_member
    from dsmeans.node.config.folder import SiteFolder
    from dsmeans.node.config.identity import Certificate
    from dsmeans.report.channels import are_channels

    if folder is None and (Path(name).name != name or name == ".."):
        raise InputError(f"{name!r} cannot name a folder; choose one with --folder")
    site = SiteFolder(folder or Path(name))
    member = joining.join(
        consortium, name, site, address=address, api=api, proxy=proxy, min_rows=min_rows
    )
    fingerprint = Certificate(member.certificate).fingerprint
    if json:
        entry = {"name": name, "address": member.address, "certificate": member.certificate}
        print_json({**entry, "fingerprint": fingerprint, "folder": str(site.path)})
    else:
        print(render_member(member))
    note(f"Entered {name} in {consortium}, with fingerprint {fingerprint}.")
    note("Every other site needs that file, or the entry appended to its own copy.")
    path = shlex.quote(str(site.path))
    command = f"dsmeans study {path} FILE, or dsmeans node {path} --follow FILE"
    if are_channels(read_consortium(consortium).columns):
        command = f"dsmeans botnet LOG --node {path}"
    note(f"The key stays in {site.key}. Next: {command}")
