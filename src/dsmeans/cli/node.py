"""`dsmeans node`: run a site."""

import logging
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dsmeans.cli import options
from dsmeans.cli.printing import plain
from dsmeans.cli.progress import announce_compilation
from dsmeans.tables.options import ReadOptions

Site = Annotated[Path, Argument(metavar="SITE", help="The site's folder, from `dsmeans join`.")]
Api = Annotated[
    str | None, Option(metavar="HOST:PORT", help="The node's local API, in place of site.toml's.")
]
StartOver = Annotated[
    bool, Option("--start-over", help="Drop a node's window if it no longer fits terms or clock.")
]


@options.reads_tables
def node(
    site: Site,
    follow: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Take the rows of a growing CSV or JSON Lines file."),
    ] = None,
    stdin: Annotated[bool, Option("--stdin", help="Take rows from standard input.")] = False,
    api: Api = None,
    start_over: StartOver = False,
    in_demo: Annotated[bool, Option("--in-demo", hidden=True)] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Run a site: take rows, gossip with the other members, and serve the shared model."""
    announce_compilation()
    from dsmeans.node.config.folder import SiteFolder
    from dsmeans.node.service import NodeOptions, run_node
    from dsmeans.report.dashboard import dashboard_pages

    log_to_stderr()
    chosen = NodeOptions(follow or (), stdin, api, start_over, reading, dashboard_pages(in_demo))
    run_node(SiteFolder(site), chosen)


class _PlainFormatter(logging.Formatter):
    """Peers' names and words reach the log, and must not forge lines or drive the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"{moment} {level}{plain(record.message)}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("dsmeans").setLevel(logging.INFO)
    # Its retries would flood the log. The Kafka source reports what comes of them.
    logging.getLogger("librdkafka").setLevel(logging.CRITICAL)
