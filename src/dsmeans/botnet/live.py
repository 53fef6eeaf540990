"""A real node that follows flow logs: it shares their channels, and serves its suspects."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from dsmeans.botnet.archive import Archive, read_files
from dsmeans.botnet.channels import COLUMNS, KEY
from dsmeans.botnet.findings import Totals
from dsmeans.botnet.flows import FlowReader, LogOptions, describe_skipped
from dsmeans.botnet.formats import Layout, recognize
from dsmeans.botnet.notices import notice_of
from dsmeans.botnet.planes import Planes
from dsmeans.botnet.sharing import KEPT_BACK, Shared, n_classes, strata
from dsmeans.botnet.traffic import Coverage, Scope
from dsmeans.botnet.verdict import Verdict
from dsmeans.errors import InputError
from dsmeans.node.alerting import Alerting
from dsmeans.node.config.consortium import Charter, read_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.service import NodeOptions
from dsmeans.node.sources.source import Rows
from dsmeans.node.view import Notice, Page, View
from dsmeans.tables.formats.line_stream import LineStream
from dsmeans.tables.source import Source

log = logging.getLogger("dsmeans")

# A channel that calls twice an hour needs about four hours to show a beat. Six of those are a day.
CHARTER = Charter(
    columns=tuple(column.name for column in COLUMNS),
    entity="host",
    epoch_seconds=14_400,
    window=6,
    protocol="sums",
)

# Flows are described this share of an epoch before it ends, so that their cells leave with it.
_LEAD = 0.05
# Flows are stored after this long, or when there are this many.
_HOLD_SECONDS, _HOLD_FLOWS = 10.0, 200_000
# New flows are studied for a tenth of the time at most.
_REST_FACTOR = 9
# After this many flows it is clear whether the local networks are the right ones.
_TELLING_FLOWS = 100
_NO_ROWS = np.empty((0, len(COLUMNS)))


def node_options(
    folder: SiteFolder,
    logs: Sequence[Path],
    scope: Scope,
    options: LogOptions,
    *,
    start_over: bool = False,
    alerts: Path | None = None,
) -> NodeOptions:
    """What makes a site's node follow these logs, answer GET /suspects and raise alerts."""
    path = folder.path / folder.read_settings().consortium
    charter = read_consortium(path).charter
    needed = (CHARTER.columns, CHARTER.entity, CHARTER.log)
    if (charter.columns, charter.entity, charter.log) != needed or charter.protocol == "paper":
        raise InputError(f"{path} is not for flow logs; `dsmeans init --flows` writes one that is")
    watch = Watch(folder.path / "flows", charter, start_over=start_over)
    return NodeOptions(
        follow=logs,
        start_over=start_over,
        parser=lambda: FlowParser(watch, scope, options),
        pages={"/suspects": Page("application/json", watch.suspects)},
        alerting=Alerting(watch.notices, alerts or folder.path / "alerts.jsonl"),
    )


class _Judgement(NamedTuple):
    basis: tuple[list[Path], str | None]  # The stored flows, and the consortium's model.
    verdict: Verdict
    totals: Totals
    notices: list[Notice]


class Watch:
    """The window of flows, which the threads of the sources and of the API share."""

    def __init__(self, folder: Path, charter: Charter, *, start_over: bool = False) -> None:
        self._folder, self._charter, self._start_over = folder, charter, start_over
        self.hold_seconds = min(_HOLD_SECONDS, _LEAD * charter.epoch_seconds)
        self._n_classes = n_classes(charter.protocol)
        self._lock = threading.Lock()
        self._epoch: int | None = None
        self._studied: tuple[list[Path], Planes, Totals] | None = None
        self._judged: _Judgement | None = None
        self._rest_until = 0.0

    @cached_property
    def _archive(self) -> Archive:
        """Opened late, when the node holds the lock on its folder."""
        drop_after = self._epoch_at(time.time()) if self._start_over else None
        return Archive(self._folder, self._charter.window, drop_after)

    def is_due(self, now: float) -> bool:
        return self._epoch != self._epoch_at(now)

    def store(self, flows: pl.DataFrame, totals: Totals, now: float) -> None:
        with self._lock:
            self._archive.add(self._epoch_at(now), flows, totals)

    def close_epochs(self, now: float) -> Rows:
        """The channels of the epochs that have ended. Each flow is part of one row at most."""
        with self._lock:
            ended = self._archive.close_before(self._epoch_at(now))
            self._epoch = self._epoch_at(now)
            if not ended:
                return Rows(_NO_ROWS, np.empty(0, dtype=str))
            # A bot's attack may lie in another epoch than its calls, so the whole window judges.
            window, _ = self._study()
            roles = window.channels.table.select(*KEY, role=Verdict(window).roles())
        channels = Planes(ended).channels
        keys = channels.table.select(*KEY, "lasting").with_row_index("channel")
        sent = keys.join(roles, on=KEY).filter("lasting", pl.col("role") != KEPT_BACK)
        sent = sent.sort("channel")
        hosts = sent["host"].cast(pl.String).to_numpy()
        pools = strata(sent, sent["role"].to_numpy(), self._n_classes)
        return Rows(channels.rows[sent["channel"]], hosts, pools)

    def suspects(self, view: View) -> bytes:
        _, verdict, totals, _ = self._judge(view)
        with self._lock:
            return msgspec.json.encode(verdict.findings(view.status.site, totals).summary())

    def notices(self, view: View) -> list[Notice]:
        return self._judge(view).notices

    def _judge(self, view: View) -> _Judgement:
        status = view.status
        with self._lock:
            basis = list(self._archive.files), status.model_hash
            rested = time.monotonic() >= self._rest_until
            if self._judged is None or (self._judged.basis != basis and rested):
                n_epochs = max(self._archive.n_closed, 1)
                shared = Shared.of(view.window_cells, self._n_classes, n_epochs)
                planes, totals = self._study()
                verdict = Verdict(planes, shared)
                notices = [notice_of(s) for s in verdict.suspects(status.site) if s.flagged]
                self._judged = _Judgement(basis, verdict, totals, notices)
            return self._judged

    def _study(self) -> tuple[Planes, Totals]:
        files = list(self._archive.files)
        if self._studied is None or self._studied[0] != files:
            began = time.monotonic()
            flows, totals = read_files(files)
            self._studied = files, Planes(flows), totals
            if files:
                self._rest_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - began)
        return self._studied[1:]

    def _epoch_at(self, now: float) -> int:
        return int(now / self._charter.epoch_seconds + _LEAD)


class FlowParser:
    """The lines of one log. The node moves on in the log only once they are in the archive."""

    def __init__(self, watch: Watch, scope: Scope, options: LogOptions) -> None:
        self._watch, self._scope, self._options = watch, scope, options
        self._reader = FlowReader(options)
        self._held: list[pl.DataFrame] = []
        self._store_at: float | None = None
        self._coverage: Coverage | None = Coverage(scope)
        self.begin(b"")

    @property
    def header(self) -> bytes:
        return self._stream.header

    def begin(self, head: bytes) -> None:
        self._stream = LineStream(self._options.reading)
        self._layout: Layout | None = None
        self._preamble = b""
        self._feed(head)

    def parse(self, lines: bytes, now: float) -> Rows | None:
        if lines and self._store_at is None:
            self._store_at = now + self._watch.hold_seconds
        if (source := self._feed(lines)) and self._layout:
            for flows in self._reader.read(source, self._layout):
                self._held.append(self._scope.select(flows))
                self._check_scope(flows)
        held_long = self._store_at is not None and now >= self._store_at
        if not (held_long or self._watch.is_due(now) or sum(map(len, self._held)) > _HOLD_FLOWS):
            return None
        if self._held:
            self._watch.store(pl.concat(self._held), self._reader.totals, now)
        tally, rows = self._reader.tally, self._watch.close_epochs(now)
        self._reader, self._held, self._store_at = FlowReader(self._options), [], None
        note = describe_skipped(tally) if tally.skipped else ""
        return Rows(rows.values, rows.entities, rows.strata, tally.skipped, note)

    def _feed(self, lines: bytes) -> Source | None:
        """The first records settle the layout, so that no odd line later can stop the source."""
        if self._layout is None:
            lines, self._preamble = self._preamble + lines, b""
            # Zeek's header is several comments, which cannot be told apart until a row follows.
            if all(line.startswith(b"#") for line in lines.splitlines()):
                self._preamble = lines
                return None
        source = self._stream.feed(lines)
        if source and self._layout is None and source.sample.width:
            self._layout = recognize(source, self._options.fields)
        return source

    def _check_scope(self, flows: pl.DataFrame) -> None:
        if self._coverage is not None:
            self._coverage.add(flows)
            if self._coverage.n_flows >= _TELLING_FLOWS:
                if doubt := self._coverage.doubt():
                    log.warning(doubt)
                self._coverage = None
