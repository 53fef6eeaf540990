"""Any flow log to the one flow table."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.botnet.addresses import ADDRESS, parse_addresses
from dsmeans.botnet.findings import Totals
from dsmeans.botnet.formats import Format, Layout, recognize
from dsmeans.botnet.times import to_seconds
from dsmeans.errors import InputError
from dsmeans.tables.batch import Tally
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.infer.numbers import Marks, to_numbers
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source
from dsmeans.tables.table import open_table

ICMP, TCP, UDP, OTHER = 1, 6, 17, 255
PROTOCOL_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp", 47: "gre", 50: "esp", 132: "sctp"}
# ICMP has no ports. Its flows get this one if they are pings, and 0 otherwise.
PING = 8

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
_NUMBERS = (*_COUNTS, "duration")
_PROTOCOLS = {name: number for number, name in PROTOCOL_NAMES.items()} | dict.fromkeys(
    ("icmp6", "icmpv6", "ipv6-icmp", "58"), ICMP
)
_ECHO_TYPES = (8, 128)
_MAC_ADDRESS = r"^\s*([[:xdigit:]]{1,2}:){5}[[:xdigit:]]{1,2}\s*$"
# Past this a count is a mark for "unknown", and its sum would no longer be exact.
_MAX_COUNT = 1e15


@dataclass(frozen=True)
class LogOptions:
    reading: ReadOptions = field(default_factory=ReadOptions)
    fields: Mapping[str, str] = field(default_factory=dict)  # Field -> the column that holds it.
    time_format: str | None = None


class FlowReader:
    """Turns logs into frames of FLOWS, and counts what they held. No other column is read."""

    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._totals = Totals()
        self.tally = Tally()

    @property
    def totals(self) -> Totals:
        return self._totals + Totals(skipped=self.tally.skipped)

    def read_files(self, paths: Sequence[Path | str]) -> Iterator[pl.DataFrame]:
        """Each file may have its own format."""
        table = open_table(paths, self._options.reading)
        for file, source in table.sources():
            place = f"{source.unit} {{}}" + (f" of {file.name}" if len(table.files) > 1 else "")
            before = self.totals
            with blaming(file.name):
                yield from self.read(source, self.layout(source), place)
                self._check_skipped(before)

    def layout(self, source: Source) -> Layout:
        return recognize(source.sample.columns, self._options.fields, open_ended=source.open_ended)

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
        cells = cells.filter(self.tally.admit(replace(part, numbers=verdicts), place).usable)
        cells = cells.with_columns(_total(what, cells.columns) for what in ("packets", "bytes"))
        self._totals += Totals(len(cells), int(cells["packets"].sum()), int(cells["bytes"].sum()))
        return _to_flows(cells.drop_nulls(["source", "destination"]), found)

    def _parse(self, part: Part, found: Format) -> pl.DataFrame:
        raw, pattern = part.raw, self._options.time_format

        def cells(name: str) -> pl.Series:
            return raw[name] if name in raw else pl.repeat(None, len(part), eager=True)

        start, end = (
            to_seconds(cells(name), day_first=found.day_first, pattern=pattern)
            for name in ("start", "end")
        )
        source = parse_addresses(raw["source"])
        return part.numbers.cast(pl.Float64).with_columns(
            start=start,
            span=end - start,
            source=source,
            destination=parse_addresses(raw["destination"]),
            link_level=raw["source"].cast(pl.String).str.contains(_MAC_ADDRESS),
            protocol=_protocols(cells("protocol")),
            source_port=_ports(cells("source_port").cast(pl.String).fill_null(cells("icmp_type"))),
            port=_ports(cells("port")),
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
    texts = part.raw.select(pl.all().cast(pl.String).str.strip_chars()).lazy()
    is_flow = texts.with_columns(is_flow=found.is_flow()).select("is_flow").collect().to_series()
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
    protocol, packets = pl.col("protocol"), pl.col("packets")
    seconds = pl.col("span")
    if "duration" in cells:
        seconds = (pl.col("duration") * found.duration_seconds).fill_null(seconds)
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
    return flows.select(FLOWS.names()).cast(FLOWS)


def _replied(present: list[str], found: Format) -> pl.Expr:
    signs = [pl.lit(False)]
    for what in ("packets", "bytes"):
        if f"received_{what}" in present:
            signs.append(pl.col(f"received_{what}") > 0)
        elif f"sent_{what}" in present:
            signs.append(pl.col(what) > pl.col(f"sent_{what}"))
    return pl.when(pl.any_horizontal(signs)).then(True).otherwise(None if found.one_way else False)


def _protocols(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    spellings = text.drop_nulls().unique()
    numbers = pl.Series(map(_protocol, spellings), dtype=pl.UInt8)
    return text.replace_strict(spellings, numbers, default=None)


def _protocol(spelling: str) -> int:
    word = spelling.strip().lower().removesuffix(".0")
    number = int(word) if word.isdecimal() and len(word) <= 3 else OTHER
    return _PROTOCOLS.get(word, min(number, OTHER))


def _ports(cells: pl.Series) -> pl.Series:
    """Decimal, or as Argus also prints them, hexadecimal or by name; 0 where there is none."""
    text = cells.cast(pl.String)
    ports = text.cast(pl.UInt16, strict=False)
    spellings = text.filter(ports.is_null()).drop_nulls().unique()
    if len(spellings):
        words = spellings.str.strip_chars().str.to_lowercase()
        numbers = (
            words.str.extract("^0x(.+)$")
            .str.to_integer(base=16, strict=False)
            .fill_null(to_numbers(words, Marks(lenient=True)).cast(pl.Int64, strict=False))
            .fill_null(pl.Series([_service(word) for word in words], dtype=pl.Int64))
        )
        ports = text.replace_strict(spellings, numbers.cast(pl.UInt16, strict=False), default=ports)
    return ports.fill_null(0)


def _service(name: str) -> int | None:
    try:
        return socket.getservbyname(name)
    except (OSError, ValueError):
        return None


def _truths(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).is_in(["T", "true"]).fill_null(False)
