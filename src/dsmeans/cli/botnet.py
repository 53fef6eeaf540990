"""`dsmeans botnet`: find the bots in flow logs."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from dsmeans.cli import options
from dsmeans.cli.node import Api, StartOver, log_to_stderr
from dsmeans.cli.options import option, split_names
from dsmeans.cli.printing import note, plain, print_json, print_table
from dsmeans.cli.progress import announce_compilation, progress
from dsmeans.errors import InputError
from dsmeans.tables.options import ReadOptions
from dsmeans.words import counted, first_few

if TYPE_CHECKING:
    from dsmeans.botnet.findings import Findings, RankedChannel, Suspect

# `--json` lists them all.
_MOST_FLAGGED, _MOST_OTHERS, _MOST_HOSTS = 100, 10, 5
# A peer-to-peer bot has hundreds of channels, which would hide all other hosts'.
_CHANNELS_OF_HOST = 3
_SCOPE, _SITES = "Whose flows", "Several sites"


Logs = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="Zeek, Argus, nfdump, Suricata, AWS or CICFlowMeter logs, or a table of flows.",
    ),
]
LocalNet = Annotated[
    list[str] | None,
    option("--local-net", "The site's own networks, if not the private ranges.", _SCOPE, "CIDR"),
]
Allow = Annotated[
    list[str] | None,
    option("--allow", "Trust the flows from or to these addresses.", _SCOPE, "CIDR"),
]
AllowFile = Annotated[
    Path | None, option("--allow-file", "More such addresses, one on each line.", _SCOPE, "FILE")
]
AsSites = Annotated[
    bool,
    option(
        "--as-sites",
        "Take each file or folder for a site, and run the protocol between them.",
        _SITES,
    ),
]
NodeFolder = Annotated[
    Path | None,
    option("--node", "Run this site's node: follow the logs, serve /suspects.", _SITES, "SITE"),
]
Alerts = Annotated[
    Path | None,
    option("--alerts", "Where the node appends alerts, if not SITE/alerts.jsonl.", _SITES, "FILE"),
]
Fields = Annotated[
    list[str] | None,
    option(
        "--field", "The column of a field, as in source=client.", options.READING, "FIELD=COLUMN"
    ),
]
TimeFormat = Annotated[
    str | None, option("--time-format", "Such as '%d/%m/%Y %H:%M:%S'.", options.READING, "PATTERN")
]
DurationUnit = Annotated[
    str | None,
    option(
        "--duration-unit", "s, ms, us or ns, if the log leaves it open.", options.READING, "UNIT"
    ),
]


@options.reads_tables
def botnet(
    files: Logs,
    local_net: LocalNet = None,
    allow: Allow = None,
    allow_file: AllowFile = None,
    as_sites: AsSites = False,
    node: NodeFolder = None,
    alerts: Alerts = None,
    api: Api = None,
    start_over: StartOver = False,
    report: options.Report = None,
    json: options.Json = False,
    field: Fields = None,
    time_format: TimeFormat = None,
    duration_unit: DurationUnit = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find the hosts that behave like bots, in the flow logs of one site or of several."""
    if node is not None and (as_sites or report or json):
        raise InputError(
            "--node serves its result at /suspects, so it takes no --as-sites, --report or --json"
        )
    if node is None and (alerts or api or start_over):
        raise InputError("--alerts, --api and --start-over need --node")
    announce_compilation()
    from dsmeans.botnet.flows import LogOptions
    from dsmeans.botnet.search import read_capture, search, search_together
    from dsmeans.botnet.traffic import Scope
    from dsmeans.tables.labels import check_outputs

    scope = Scope.of(split_names(local_net), split_names(allow) + _listed_in(allow_file))
    log_options = LogOptions(reading, _fields(field or []), time_format, duration_unit)
    if node is not None:
        from dsmeans.botnet.live import node_options
        from dsmeans.node.config.folder import SiteFolder
        from dsmeans.node.service import run_node
        from dsmeans.report.dashboard import dashboard_pages

        check_outputs([alerts], files)
        log_to_stderr()
        folder = SiteFolder(node)
        chosen = node_options(
            folder, files, scope, log_options, start_over=start_over, alerts=alerts
        )
        run_node(folder, replace(chosen, api=api, pages={**dashboard_pages(), **chosen.pages}))
        return

    if len({file.resolve() for file in files}) < len(files):
        raise InputError("a file is named twice, and its flows would count twice")
    check_outputs([report], files)
    sites = {str(file): [file] for file in files} if as_sites else {"local": files}
    with progress("Reading", unit="flow") as advance:
        captures = [
            read_capture(logs, scope, log_options, name=name, progress=advance)
            for name, logs in sites.items()
        ]
    for capture in captures:
        for remark in capture.notes:
            note(f"{remark} ({capture.name})" if as_sites else remark)
    findings = search_together(captures) if as_sites else search(captures[0])
    if as_sites and findings.model is None:
        note("Too few hosts have lasting channels to share any, so each site is judged alone.")
    if report is not None:
        from dsmeans.report.page import save
        from dsmeans.report.suspects import botnet_page
        from dsmeans.report.wording import file_names

        save(botnet_page(findings, source=file_names(files)), report)
    if json:
        print_json(findings.summary())
    else:
        _print_findings(findings)


def _fields(pairs: list[str]) -> dict[str, str]:
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--field takes FIELD=COLUMN, such as source=client, not {bad[0]!r}")
    return dict(pair.split("=", 1) for pair in pairs)


def _listed_in(path: Path | None) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path else []
    return split_names([line.partition("#")[0] for line in lines])


def _print_findings(findings: "Findings") -> None:
    print_table(
        ["site", "flows", "packets", "bytes", "local hosts", "flagged"],
        [
            [s.name, *(f"{n:,}" for n in (t.flows, t.packets, t.bytes, s.n_hosts, s.n_flagged))]
            for s in findings.sites
            for t in [s.totals]
        ],
        left=[0],
    )
    several = len(findings.sites) > 1
    if not findings.flagged:
        print("\nNo host is flagged.")
    _print_hosts("Flagged", findings.flagged, _MOST_FLAGGED, several)
    in_step = {(b.site, b.server, host) for b in findings.beacons for host in b.hosts}
    others = [
        host
        for host in findings.hosts
        if not host.flagged and (host.site, *host.servers, host.host) not in in_step
    ]
    _print_hosts("Some evidence, too little to flag", tuple(others), _MOST_OTHERS, several)
    _print_channels(findings.channels, several)
    if findings.beacons:
        print("\nWorth a look: hosts that call in step but show no attack")
        rows = [
            [
                *[b.site] * several,
                b.server,
                f"{b.period_seconds:,.0f} s",
                first_few(b.hosts, _MOST_HOSTS),
            ]
            for b in findings.beacons[:_MOST_OTHERS]
        ]
        print_table([*["site"] * several, "server", "every", "hosts"], rows, left=range(4))
        _print_rest(len(findings.beacons) - _MOST_OTHERS, "more group")


def _print_hosts(title: str, hosts: tuple["Suspect", ...], most: int, with_site: bool) -> None:
    if hosts:
        print(f"\n{title}")
    for host in hosts[:most]:
        print(plain(f"{host.host}{f' at {host.site}' * with_site}  score {host.score:.2f}"))
        for reason in host.reasons:
            print(f"    {reason}")
    _print_rest(len(hosts) - most, "more host")


def _print_channels(channels: tuple["RankedChannel", ...], with_site: bool) -> None:
    if channels:
        print("\nChannels worth a look")
    shown: Counter[tuple[str, str]] = Counter()
    for channel in channels:
        if shown.total() < _MOST_OTHERS and shown[channel.site, channel.host] < _CHANNELS_OF_HOST:
            shown[channel.site, channel.host] += 1
            host = f"{channel.host}{f' at {channel.site}' * with_site}"
            service = f"{channel.protocol}/{channel.port}"
            print(plain(f"{host} to {channel.server} {service}  score {channel.score:.2f}"))
            print(f"    {' '.join(channel.reasons)}")
    _print_rest(len(channels) - shown.total(), "more channel")


def _print_rest(count: int, noun: str) -> None:
    if count > 0:
        print(f"... and {counted(count, noun)}, which --json lists.")
