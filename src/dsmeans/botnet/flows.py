"""Any flow log to the one flow table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.botnet.addresses import ADDRESS, parse_addresses
from dsmeans.botnet.durations import UNITS, named_unit, shown_unit
from dsmeans.botnet.findings import Totals
from dsmeans.botnet.formats import Format, Layout
from dsmeans.botnet.log_files import find_afternoons, find_logs
from dsmeans.botnet.services import ICMP, PING, TCP, parse_ports, parse_protocols, rank
from dsmeans.botnet.times import bare_hours
from dsmeans.errors import InputError
from dsmeans.tables.batch import Tally, Wanted
from dsmeans.tables.folder import table_files
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.infer.numbers import Marks, to_numbers
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source
from dsmeans.tables.table import File
from dsmeans.tables.times import refuse_unclear_unit, to_seconds
from dsmeans.words import counted, first_few

FLOWS = pl.Schema(
    {
        "start": pl.Float64(),  # Unix seconds
        "seconds": pl.Float32(),
        "protocol": pl.UInt8(),
        "source": ADDRESS,
        "source_port": pl.UInt16(),
        "destination": ADDRESS,
        "port": pl.UInt16(),
        "packets": pl.Float32(),  # in both directions
        "bytes": pl.Float32(),  # in both directions, with IP headers
        "replied": pl.Boolean(),  # null if a reply would be a record of its own
        "source_is_local": pl.Boolean(),  # by the log's own word
        "destination_is_local": pl.Boolean(),
    }
)

_COUNTS = [f"{way}{what}" for way in ("", "sent_", "received_") for what in ("packets", "bytes")]
_NUMBERS = (*_COUNTS, "duration", "packets_per_second")
_ECHO_TYPES = (8, 128)
_MAC_ADDRESS = r"^\s*([[:xdigit:]]{1,2}:){5}[[:xdigit:]]{1,2}\s*$"
# Past this a count is a mark for "unknown", and its sum would no longer be exact.
_MAX_COUNT = 1e15


@dataclass(frozen=True)
class LogOptions:
    reading: ReadOptions = field(default_factory=ReadOptions)
    fields: Mapping[str, str] = field(default_factory=dict)  # Field -> the column that holds it.
    time_format: str | None = None
    duration_unit: str | None = None

    def __post_init__(self) -> None:
        if self.duration_unit not in (None, *UNITS):
            raise InputError(f"--duration-unit takes one of {', '.join(UNITS)}")


class FlowReader:
    """Turns logs into frames of FLOWS, and counts what they held. No other column is read."""

    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._totals = Totals()
        self._units: dict[tuple[str, str], str | None] = {}  # By format and column.
        self._afternoons: list[int] = []
        self.tally = Tally()
        self.notes: list[str] = []  # What the user should know about the reading.

    @property
    def totals(self) -> Totals:
        return self._totals + Totals(skipped=self.tally.skipped)

    def read_files(self, paths: Sequence[Path | str]) -> Iterator[pl.DataFrame]:
        """Each file may have its own format."""
        reading = self._options.reading
        files = [File(f, reading) for path in paths for f in table_files(Path(path), reading)]
        logs, others = find_logs(files, self._options.fields)
        if others:
            names = first_few([file.name for file in others], 3)
            self.notes.append(f"Passed over {counted(len(others), 'other log')}: {names}")
        self._afternoons = [] if self._options.time_format else find_afternoons(logs)
        if self._afternoons:
            self.notes.append("The times have no AM or PM. Those that follow 12:59 are read as PM.")
        for log in logs:
            file, source, before = log.file, log.open(), self.totals
            place = f"{source.unit} {{}}" + (f" of {file.name}" if len(files) > 1 else "")
            with blaming(file.name):
                if (start := log.layout.columns["start"]) in source.sample:
                    refuse_unclear_unit(source.sample[start], self._options.time_format)
                yield from self.read(source, log.layout, place)
                self._check_skipped(before)

    def read(
        self, source: Source, layout: Layout, place: str = "line {}"
    ) -> Iterator[pl.DataFrame]:
        found, columns = layout
        # Columns with many gaps are quicker to read as text.
        dense = () if source.open_ended else _COUNTS
        numbers = {column: name for name, column in columns.items() if name in dense}
        texts = {column: name for name, column in columns.items() if name not in dense}
        for part in source.parts(list(numbers), list(texts)):
            part = replace(part, numbers=part.numbers.rename(numbers), raw=part.raw.rename(texts))
            part = _with_numbers(part.filter(_is_flow(part, found)), source.marks)
            if len(part):
                yield self._convert(part, found, columns, place)

    def _convert(
        self, part: Part, found: Format, columns: dict[str, str], place: str
    ) -> pl.DataFrame:
        cells = self._parse(part, found)
        # The tally blames the log's own columns, and takes a null for a fault.
        checks = {
            columns[name]: pl.when(valid).then(0.0) for name, valid in _validity(part).items()
        }
        verdicts = cells.select(**checks)
        judged, wanted = replace(part, numbers=verdicts), Wanted(verdicts.columns)
        cells = cells.filter(self.tally.admit(judged, wanted, (), place, take_gaps=False).usable)
        cells = cells.with_columns(_total(what, cells.columns) for what in ("packets", "bytes"))
        self._totals += Totals(len(cells), int(cells["packets"].sum()), int(cells["bytes"].sum()))
        cells = cells.with_columns(seconds=self._seconds(cells, found, columns.get("duration")))
        return _to_flows(cells.drop_nulls(["source", "destination"]), found)

    def _seconds(self, cells: pl.DataFrame, found: Format, column: str | None) -> pl.Expr:
        if column is None:
            return pl.col("span")
        unit = self._options.duration_unit or named_unit(column) or found.unit
        if unit is None and "packets_per_second" in cells:
            return pl.col("packets") / pl.col("packets_per_second")
        key = found.name, column
        if unit is None and (unit := self._units.get(key)) is None:
            unit = self._units[key] = shown_unit(cells, column, found.usual_units)
        return (pl.col("duration") * UNITS[unit or "s"]).fill_null(pl.col("span"))

    def _parse(self, part: Part, found: Format) -> pl.DataFrame:
        raw, pattern = part.raw, self._options.time_format

        def cells(name: str) -> pl.Series:
            return raw[name] if name in raw else pl.repeat(None, len(part), eager=True)

        start, end = (
            to_seconds(cells(name), day_first=found.day_first, pattern=pattern)
            for name in ("start", "end")
        )
        if found.day_first and self._afternoons:
            later = bare_hours(raw["start"]).is_in(self._afternoons).fill_null(False)
            start += later.cast(pl.Float64) * 12 * 3_600
        source = parse_addresses(raw["source"])
        return part.numbers.cast(pl.Float64).with_columns(
            start=start,
            span=end - start,
            source=source,
            destination=parse_addresses(raw["destination"]),
            link_level=raw["source"].cast(pl.String).str.contains(_MAC_ADDRESS),
            direction=cells("direction").cast(pl.String),
            state=cells("state").cast(pl.String),
            protocol=parse_protocols(cells("protocol")),
            source_port=parse_ports(
                cells("source_port").cast(pl.String).fill_null(cells("icmp_type"))
            ),
            port=parse_ports(cells("port")),
            source_is_local=_truths(cells("source_is_local")),
            destination_is_local=_truths(cells("destination_is_local")),
        )

    def _check_skipped(self, before: Totals) -> None:
        flows, skipped = self.totals.flows - before.flows, self.totals.skipped - before.skipped
        share = self._options.reading.max_skipped
        # A log that is still being written ends in half a line.
        if skipped > max(share * (flows + skipped), bool(share and flows)):
            raise InputError(
                f"this would skip {describe_skipped(self.tally)}. Name the right columns with"
                " --field or the times with --time-format, or allow it with --max-skipped 1"
            )


def describe_skipped(tally: Tally) -> str:
    return tally.describe().replace("no number in", "nothing usable in")


def _with_numbers(part: Part, marks: Marks) -> Part:
    texts = [name for name in _NUMBERS if name in part.raw]
    numbers = [*part.numbers, *(to_numbers(part.raw[name], marks) for name in texts)]
    return replace(part, numbers=pl.DataFrame(numbers))


def _is_flow(part: Part, found: Format) -> np.ndarray:
    rule = found.is_flow()
    names = set(rule.meta.root_names())
    if not names or not names <= set(part.raw.columns):
        return np.ones(len(part), dtype=bool)
    texts = part.raw.select(pl.col(names).cast(pl.String).str.strip_chars())
    is_flow = texts.select(rule).to_series()
    return is_flow.fill_null(True).to_numpy() | part.broken


def _validity(part: Part) -> dict[str, pl.Expr]:
    """For each field that a flow cannot do without, whether a row has it."""
    valid = {"start": pl.col("start").is_not_null() & pl.lit(pl.Series(~part.broken))}
    valid["protocol"] = pl.col("protocol").is_not_null()
    for name in ("source", "destination"):
        valid[name] = pl.col(name).is_not_null() | pl.col("link_level")
    for what in ("packets", "bytes"):
        for name in [what] if what in part.numbers else [f"sent_{what}", f"received_{what}"]:
            if name in part.numbers:
                count = pl.col(name).fill_null(0) if name.startswith("received") else pl.col(name)
                valid[name] = count.is_between(0, _MAX_COUNT)
    return valid


def _total(what: str, present: list[str]) -> pl.Expr:
    names = [what] if what in present else [f"sent_{what}", f"received_{what}"]
    return pl.sum_horizontal(name for name in names if name in present).alias(what)


def _to_flows(cells: pl.DataFrame, found: Format) -> pl.DataFrame:
    protocol, packets, seconds = pl.col("protocol"), pl.col("packets"), pl.col("seconds")
    header = pl.when(protocol == TCP).then(found.tcp_header_bytes)
    # NetFlow puts type × 256 + code in the destination port, which nfdump may print as "8.0".
    kind = pl.col("port") if found.one_way else pl.col("source_port")
    is_ping = kind.is_in(_ECHO_TYPES) | (kind // 256).is_in(_ECHO_TYPES).and_(found.one_way)
    flows = cells.with_columns(
        seconds=pl.when(seconds.is_between(0, _MAX_COUNT)).then(seconds).otherwise(0),
        bytes=(pl.col("bytes") + packets * header.otherwise(found.other_header_bytes)).clip(0),
        port=pl.when(protocol == ICMP).then(is_ping * PING).otherwise("port"),
        source_port=pl.when(protocol == ICMP).then(0).otherwise("source_port"),
        replied=_replied(cells.columns, found),
    )
    flows = flows.select(FLOWS.names()).cast(FLOWS)
    return _from_client(flows) if found.either_way else flows


def _from_client(flows: pl.DataFrame) -> pl.DataFrame:
    backward = pl.col("replied") & (rank("source_port") < rank("port"))
    pairs = [("source", "destination"), ("source_port", "port")]
    return flows.with_columns(
        pl.when(backward).then(other).otherwise(own).alias(own)
        for pair in pairs
        for own, other in (pair, pair[::-1])
    )


def _replied(present: list[str], found: Format) -> pl.Expr:
    signs = [pl.lit(False)]
    for what in ("packets", "bytes"):
        if f"received_{what}" in present:
            signs.append(pl.col(f"received_{what}") > 0)
        elif f"sent_{what}" in present:
            signs.append(pl.col(what) > pl.col(f"sent_{what}"))
    if len(signs) == 1:
        # Argus draws an arrow each way, except for TCP, whose state shows a lone request.
        is_request = pl.col("state").str.contains(r"^\s*(REQ|INT|[A-Z]*_)\s*$")
        by_tcp = (pl.col("packets") > 1) & ~is_request
        by_arrow = pl.col("direction").str.contains("<.>")
        signs.append(pl.when(pl.col("protocol") == TCP).then(by_tcp).otherwise(by_arrow))
    return pl.when(pl.any_horizontal(signs)).then(True).otherwise(None if found.one_way else False)


def _truths(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).is_in(["T", "true"]).fill_null(False)
