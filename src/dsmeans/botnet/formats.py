"""The flow logs that can be read: for each, which of its columns holds which field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.names import NameIndex, listed
from dsmeans.tables.source import Source

# Field -> the names that its column may have, parted by "|". A log may give packets and bytes
# as totals, or as what the source sent and received.
Spellings = Mapping[str, str]

_ETHERNET_BYTES = 14


@dataclass(frozen=True)
class Format:
    name: str
    marks: tuple[str, ...]  # Columns that tell this format from the others.
    spellings: Spellings
    unit: str | None = "s"  # Of its durations. If None, the values must show which it is.
    usual_units: tuple[str, ...] = ("s",)
    # What to add for each packet to get IP bytes, so that sites with different tools compare.
    tcp_header_bytes: int = 0
    other_header_bytes: int = 0
    day_first: bool = False  # Such dates may also have a 12-hour clock, and no AM or PM.
    # A record without replies may be half of a conversation, whose other half is another record.
    one_way: bool = False
    # A record of both directions may have the server for its source.
    either_way: bool = False
    # Which rows are flows at all, given the text fields.
    is_flow: Callable[[], pl.Expr] = field(default=lambda: pl.lit(True))


ZEEK = Format(
    "Zeek conn.log",
    marks=("id.orig_h|_path", "id.resp_h|_path"),
    spellings={
        "log": "_path",
        "start": "ts",
        "duration": "duration",
        "protocol": "proto",
        "source": "id.orig_h",
        "source_port": "id.orig_p",
        "destination": "id.resp_h",
        "port": "id.resp_p",
        "sent_packets": "orig_pkts",
        "sent_bytes": "orig_ip_bytes",
        "received_packets": "resp_pkts",
        "received_bytes": "resp_ip_bytes",
        "source_is_local": "local_orig",
        "destination_is_local": "local_resp",
    },
    # Where all of Zeek's logs share one stream, each record names its own.
    is_flow=lambda: pl.col("log").fill_null("conn") == "conn",
)

ARGUS = Format(
    "Argus binetflow",
    marks=("StartTime", "SrcAddr", "TotPkts"),
    spellings={
        "start": "StartTime",
        "duration": "Dur",
        "protocol": "Proto",
        "source": "SrcAddr",
        # Copies of CTU-13 that were prepared for machine learning hold a code for each port.
        "source_port": "Sport|Sport_code",
        "destination": "DstAddr",
        "port": "Dport|Dport_code",
        "packets": "TotPkts",
        "bytes": "TotBytes",
        "sent_packets": "SrcPkts",
        "sent_bytes": "SrcBytes",
        "direction": "Dir",
        "state": "State",
    },
    tcp_header_bytes=-_ETHERNET_BYTES,
    other_header_bytes=-_ETHERNET_BYTES,
    # Management records describe the sensor.
    is_flow=lambda: pl.col("protocol").ne_missing("man"),
)

NFDUMP = Format(
    "nfdump CSV",
    marks=("ts|firstSeen", "sa|srcAddr", "da|dstAddr"),
    # The second names are those of nfdump 1.7.5 and later.
    spellings={
        "start": "ts|firstSeen",
        "duration": "td|duration",
        "end": "te|lastSeen",
        "protocol": "pr|proto",
        "source": "sa|srcAddr",
        "source_port": "sp|srcPort",
        "destination": "da|dstAddr",
        "port": "dp|dstPort",
        "sent_packets": "ipkt|inPackets|packets",
        "sent_bytes": "ibyt|inBytes|bytes",
        "received_packets": "opkt|outPackets",
        "received_bytes": "obyt|outBytes",
    },
    one_way=True,
    either_way=True,
    # The summary at the end is a word, then names and figures, in a few columns.
    is_flow=lambda: (
        pl.col("start").str.contains(r"^(Summary|flows|No matching flows|\d+)$").not_()
        | pl.col("destination").str.contains("[.:]")
    ).fill_null(pl.col("start").is_null()),
)

SURICATA = Format(
    "Suricata eve.json",
    marks=("event_type", "timestamp"),
    spellings={
        "event": "event_type",
        "start": "flow.start",
        "end": "flow.end",
        "protocol": "proto",
        "source": "src_ip",
        "source_port": "src_port",
        "icmp_type": "icmp_type",
        "destination": "dest_ip",
        "port": "dest_port",
        "sent_packets": "flow.pkts_toserver",
        "sent_bytes": "flow.bytes_toserver",
        "received_packets": "flow.pkts_toclient",
        "received_bytes": "flow.bytes_toclient",
    },
    tcp_header_bytes=-_ETHERNET_BYTES,
    other_header_bytes=-_ETHERNET_BYTES,
    # Alerts repeat the counters of their flow.
    is_flow=lambda: pl.col("event") == "flow",
)

CICFLOWMETER = Format(
    "CICFlowMeter",
    marks=("Flow Duration", "Total Fwd Packet|Total Fwd Packets|Tot Fwd Pkts"),
    spellings={
        "start": "Timestamp",
        "duration": "Flow Duration",
        "protocol": "Protocol",
        "source": "Src IP|Source IP",
        "source_port": "Src Port|Source Port",
        "destination": "Dst IP|Destination IP",
        "port": "Dst Port|Destination Port",
        "sent_packets": "Total Fwd Packet|Total Fwd Packets|Tot Fwd Pkts",
        "sent_bytes": "Total Length of Fwd Packet|Total Length of Fwd Packets|TotLen Fwd Pkts",
        "received_packets": "Total Bwd packets|Total Backward Packets|Tot Bwd Pkts",
        "received_bytes": "Total Length of Bwd Packet|Total Length of Bwd Packets|TotLen Bwd Pkts",
    },
    unit="us",
    # It counts payloads only.
    tcp_header_bytes=40,
    other_header_bytes=28,
    day_first=True,
)

# The port to Python counts whole frames. Its durations went from microseconds to seconds.
CICFLOWMETER_PYTHON = Format(
    "cicflowmeter for Python",
    marks=("flow_duration", "tot_fwd_pkts"),
    spellings={**CICFLOWMETER.spellings, "packets_per_second": "flow_pkts_s"},
    unit=None,
    usual_units=("s", "us"),
    tcp_header_bytes=-_ETHERNET_BYTES,
    other_header_bytes=-_ETHERNET_BYTES,
)

NPROBE = Format(
    "nProbe table",
    marks=("IPV4_SRC_ADDR|IPV6_SRC_ADDR", "IN_PKTS"),
    spellings={
        "start": "FLOW_START_MILLISECONDS|FIRST_SWITCHED",
        "end": "FLOW_END_MILLISECONDS|LAST_SWITCHED",
        "duration": "FLOW_DURATION_MILLISECONDS",
        "protocol": "PROTOCOL",
        "source": "IPV4_SRC_ADDR|IPV6_SRC_ADDR",
        "source_port": "L4_SRC_PORT",
        "destination": "IPV4_DST_ADDR|IPV6_DST_ADDR",
        "port": "L4_DST_PORT",
        "sent_packets": "IN_PKTS",
        "sent_bytes": "IN_BYTES",
        "received_packets": "OUT_PKTS",
        "received_bytes": "OUT_BYTES",
    },
    one_way=True,
)

TABLE = Format(
    "table",
    marks=(),
    unit=None,
    spellings={
        "start": "start|start_time|timestamp|time|ts|first_seen",
        "end": "end|end_time|last_seen",
        "duration": "duration|dur|duration_s|duration_seconds|duration_ms|duration_us",
        "protocol": "protocol|proto",
        "source": "source|src|source_ip|src_ip|srcip|src_addr|srcaddr",
        "source_port": "source_port|src_port|srcport|sport",
        "destination": "destination|dst|destination_ip|dst_ip|dest_ip|dstip|dst_addr|dstaddr",
        "port": "port|destination_port|dst_port|dest_port|dstport|dport",
        "packets": "packets|pkts|total_packets|tot_pkts",
        "bytes": "bytes|octets|total_bytes|tot_bytes",
        "sent_packets": "sent_packets|packets_sent|src_pkts|spkts",
        "sent_bytes": "sent_bytes|bytes_sent|src_bytes|sbytes",
        "received_packets": "received_packets|packets_received|dst_pkts|dpkts",
        "received_bytes": "received_bytes|bytes_received|dst_bytes|dbytes",
    },
)

AWS = Format(
    "AWS VPC flow log",
    marks=("srcaddr", "log-status|log_status"),
    spellings={**TABLE.spellings, "status": "log-status|log_status"},
    # These stand for an interval in which nothing was recorded.
    is_flow=lambda: ~pl.col("status").is_in(["NODATA", "SKIPDATA"]),
)

FORMATS = (ZEEK, ARGUS, NFDUMP, CICFLOWMETER, SURICATA, NPROBE, AWS)
_NEEDED = "start protocol source destination port packets|sent_packets bytes|sent_bytes"


class Layout(NamedTuple):
    format: Format
    columns: dict[str, str]  # The column of each field that the log has.


def recognize(source: Source, chosen: Mapping[str, str]) -> Layout:
    """A log's layout, from the names of its columns. `chosen` is the user's own choice of them."""
    names = source.sample.columns
    index = NameIndex(names)

    def find(spelling: str) -> str | None:
        return next(filter(None, map(index.get, spelling.split("|"))), None)

    known = (f for f in FORMATS if all(map(find, f.marks)))
    found = next(known, TABLE)
    if found is SURICATA and not find("flow_id|flow.start|stats.uptime"):
        found = TABLE
    # Letter case and underscores are all that tells its header from the original's.
    if set(CICFLOWMETER_PYTHON.marks) <= set(names):
        found = CICFLOWMETER_PYTHON
    # JSON Lines may bring columns that its first rows lack. Zeek's other logs never count packets.
    may_come = source.open_ended and (
        found is SURICATA or (found is ZEEK and find("orig_pkts|_path"))
    )
    columns = {
        name: column
        for name, spelling in found.spellings.items()
        if (column := find(spelling) or (may_come and spelling))
    }
    if unknown := chosen.keys() - TABLE.spellings.keys():
        raise InputError(f"{min(unknown)!r} is no field; they are {', '.join(TABLE.spellings)}")
    picked = {name: index.find(column) for name, column in chosen.items()}
    if len(set(picked.values())) < len(picked):
        raise InputError("--field names one column for two fields")
    columns = {name: c for name, c in columns.items() if c not in picked.values()} | picked
    _check_complete(found, columns, names)
    told_by = [{"received_packets"}, {"received_bytes"}, {"direction", "state"}]
    told_by += [{total, f"sent_{total}"} for total in ("packets", "bytes")]
    tells_replies = any(fields <= columns.keys() for fields in told_by)
    return Layout(found if tells_replies else replace(found, one_way=True), columns)


def _check_complete(found: Format, columns: dict[str, str], names: list[str]) -> None:
    for either in _NEEDED.split():
        fields = either.split("|")
        if not columns.keys() & fields:
            if found is ZEEK and fields[0] == "packets":
                raise InputError("this log of Zeek's counts no packets; name its conn.log")
            kind = "" if found is TABLE else f" of this {found.name}"
            raise InputError(
                f"no column{kind} holds the flows' {fields[0]}; name it with"
                f" --field {fields[0]}=COLUMN (the columns are {listed(names)})"
            )
