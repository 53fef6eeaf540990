"""Each tool's logs as it leaves them, with their units, clocks and neighbours."""

import gzip

import polars as pl
import pytest

from dsmeans.botnet.activity import SCAN, SPAM
from dsmeans.botnet.findings import Totals
from dsmeans.botnet.flows import FlowReader, LogOptions
from dsmeans.botnet.search import read_capture
from dsmeans.errors import InputError
from tests.botnet.logs import T0, far, read
from tests.botnet.test_flows import LOGS, ZEEK, lines

DNS = {key: ZEEK[key] for key in list(ZEEK)[:6]} | {"query": "example.org"}
CIC = (
    "Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp, Flow Duration,"
    " Total Fwd Packets, Total Length of Fwd Packets\n"
)
CIC_PYTHON = "src_ip,dst_ip,dst_port,protocol,timestamp,totlen_fwd_pkts,tot_fwd_pkts,flow_duration"


def tsv(record):
    rows = ["#fields", *record], map(str, record.values())
    return "#separator \\x09\n" + "".join("\t".join(row) + "\n" for row in rows) + "#close\tnow\n"


def attacks(folder, text):
    (folder / "log").write_text(text)
    (found,) = read_capture([folder / "log"]).planes.attacks.values()
    return [(attack.kind, attack.size) for attack in found]


@pytest.mark.filterwarnings("ignore:.*passed over")
@pytest.mark.parametrize("spelled", [tsv, lines])
def test_a_zeek_folder_gives_its_conn_logs(tmp_path, spelled):
    day = tmp_path / "2024-01-01"
    day.mkdir()
    texts = {"conn": spelled(ZEEK), "dns": spelled(DNS), "conn-summary": '>== Total === "\n - 1\n'}
    for name, text in texts.items():
        (day / f"{name}.08:00:00-09:00:00.log.gz").write_bytes(gzip.compress(text.encode()))
        (tmp_path / f"{name}.log").write_text(text)
    (tmp_path / "stderr.log").write_text("listening on eth0\n\nreceived termination signal\n")
    (tmp_path / "stdout.log").touch()
    found = read_capture([tmp_path])
    assert (found.totals.flows, found.totals.skipped) == (2, 0)
    assert "dns" in " ".join(found.notes)

    with pytest.raises(InputError, match=r"name its conn\.log"):
        read_capture([tmp_path / "dns.log"])
    (day / "conn.09:00:00-10:00:00.log.gz").write_bytes(gzip.compress(spelled(ZEEK).encode())[:40])
    with pytest.raises(InputError, match=r"conn\.09"):
        read_capture([tmp_path])


def test_zeeks_logs_may_share_a_stream(tmp_path):
    others = [{"_path": "stats", "ts": T0}] * 1_100 + [DNS | {"_path": "dns"}]
    _, reader = read(tmp_path, lines(*others, ZEEK | {"_path": "conn"}))
    assert (reader.totals.flows, reader.totals.skipped) == (1, 0)


def test_zeek_may_be_upgraded_within_a_log(tmp_path):
    (tmp_path / "conn.log").write_text(tsv(ZEEK) + tsv({"ip_proto": 6} | ZEEK))
    assert read_capture([tmp_path / "conn.log"]).totals == Totals(2, 18, 1_800)


def test_aws_intervals_without_data_are_no_flows(tmp_path):
    header, _ = LOGS["aws"].splitlines()
    (tmp_path / "a.log").write_text(LOGS["aws"])
    (tmp_path / "b.log").write_text(f"{header}\n2 eni-1 - - - - - - - {T0} {T0 + 60} - NODATA\n")
    totals = read_capture([tmp_path]).totals
    assert (totals.flows, totals.skipped) == (1, 0)


@pytest.mark.parametrize(
    ("more", "cells", "seconds"),
    [
        ("", "15000,300.0", 300),
        ("", "9,2.5", 2.5),
        ("", "9,2500000.0\n10.0.0.1,192.0.2.7,53,17,2024-01-01 08:00:00,999,9,900000", 2.5),
        (",flow_pkts_s", "9,300.0,0.03", 300),
        (",flow_pkts_s", "9,300.0,30000", 0.0003),
        (",flow_pkts_s", "1,0,0", 0),
    ],
)
def test_the_python_cicflowmeter_has_had_two_units(tmp_path, more, cells, seconds):
    text = f"{CIC_PYTHON}{more}\n10.0.0.1,192.0.2.7,53,17,2024-01-01 08:00:00,3210000,{cells}\n"
    row = read(tmp_path, text)[0].row(0, named=True)
    assert (row["seconds"], row["bytes"]) == pytest.approx((seconds, 3210000 - 14 * row["packets"]))


def test_an_unclear_unit_is_asked_for(tmp_path):
    text = f"{CIC_PYTHON}\n10.0.0.1,192.0.2.7,53,17,2024-01-01 08:00:00,999,9,300\n"
    with pytest.raises(InputError, match=r"'flow_duration' is unclear.*--duration-unit"):
        read(tmp_path, text)
    assert read(tmp_path, text, duration_unit="s")[0]["seconds"][0] == 300


@pytest.mark.parametrize(
    ("column", "value", "end"),
    [
        ("FLOW_DURATION_MILLISECONDS", 250_000, ""),
        ("time (us)", 250_000_000, ""),
        ("durationMs", 250_000, ""),
        ("items", 250, ""),
        ("length", 250_000, T0 + 250),
    ],
)
def test_a_tables_unit_shows_in_its_name_or_its_ends(tmp_path, column, value, end):
    header = f"start,end,src,dst,proto,port,packets,bytes,{column}\n"
    text = header + f"{T0},{end},10.0.0.1,192.0.2.7,6,80,9,900,{value}\n" * 2
    assert read(tmp_path, text, fields={"duration": column})[0]["seconds"][0] == 250


def test_durations_that_cannot_be_seconds_are_not_taken_for_them(tmp_path):
    row = f"{T0},10.0.0.1,192.0.2.7,6,80,9,900,2500000\n"
    with pytest.raises(InputError, match="--duration-unit"):
        read(tmp_path, "start,src,dst,proto,port,packets,bytes,duration\n" + row * 2)


def hours_of(folder, *files, **options):
    for n, times in enumerate(files):
        rows = (f"10.0.0.1,1,192.0.2.7,80,6,1/1/2024 {time},5,1,1\n" for time in times)
        (folder / f"{n}.csv").write_text(CIC + "".join(rows))
    flows = pl.concat(FlowReader(LogOptions(**options)).read_files([folder]))
    return (flows["start"] % 86_400 // 3_600).to_list()


@pytest.mark.parametrize(
    ("files", "hours"),
    [
        ([["12:59", "1:00"]], [12, 13]),
        ([["3:30", "1:00"], ["9:00", "11:10:10"]], [15, 13, 9, 11]),
        ([["3:30", "5:02"]], [3, 5]),
        ([["12:59", "1:00", "14:00"]], [12, 1, 14]),
        ([["12:59:00 PM", "01:00:00 AM"]], [12, 1]),
    ],
)
def test_a_clock_of_12_hours(tmp_path, files, hours):
    assert hours_of(tmp_path, *files) == hours


def test_a_full_dial_is_unclear(tmp_path):
    times = [f"{hour}:00" for hour in range(1, 13)]
    with pytest.raises(InputError, match=r"no AM or PM.*--time-format"):
        hours_of(tmp_path, times)
    assert hours_of(tmp_path, times, time_format="%d/%m/%Y %H:%M") == list(range(1, 13))


def test_argus_shows_replies_by_its_arrows(tmp_path):
    header = "StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,TotBytes,State\n"
    ping = f"{T0}.5, e ,icmp,10.0.0.5,0x0008,{{}},{{}},0x0700,2,196,ECO\n"
    rows = [ping.format("   ->" if n < 40 else "  <->", far(n)) for n in range(45)]
    assert attacks(tmp_path, header + "".join(rows)) == [(SCAN, 40)]


def test_nfdump_may_join_a_conversation_from_either_end(tmp_path):
    ends = [
        f"10.0.0.5,{far(n)},51000,25" if n % 6 else f"{far(n)},10.0.0.5,25,51000" for n in range(25)
    ]
    rows = (f"2024-01-01 08:00:00,0.05,{pair},TCP,3,220,3,1120\n" for pair in ends)
    text = "ts,td,sa,da,sp,dp,pr,ipkt,ibyt,opkt,obyt\n" + "".join(rows)
    assert attacks(tmp_path, text) == [(SPAM, 25)]
