"""Templates to HTML. A page carries its styles, scripts and Plotly, and can load nothing else."""

import base64
import gzip
import os
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dsmeans.files import write_atomically
from dsmeans.report import wording
from dsmeans.report.colors import color
from dsmeans.words import counted

# Higher levels take twice as long, to save a fortieth of the size.
_GZIP_LEVEL = 4


def render(template: str, **context: Any) -> str:
    """Fill a template. Every value is escaped, unless it is `Markup`."""
    return _environment().get_template(template).render(context)


def save(html: str, path: str | os.PathLike[str]) -> None:
    with write_atomically(path) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dsmeans.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(static=_static, packed_plotly=_packed_plotly)
    environment.filters.update(
        color=color,
        whole=wording.whole,
        share=wording.share,
        counted=counted,
        listed=wording.listed,
        duration=wording.duration,
        clock=wording.clock,
    )
    return environment


@cache
def _static(name: str) -> Markup:
    return Markup((files("dsmeans.report") / "static" / name).read_text(encoding="utf-8"))


@cache
def _packed_plotly() -> Markup:
    """Compressed, it takes 2 MB of each page and notebook instead of 5."""
    source = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return Markup(base64.b64encode(gzip.compress(source, _GZIP_LEVEL, mtime=0)).decode())
