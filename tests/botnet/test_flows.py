"""One conversation, as each tool writes it: 5 packets out and 4 back, of 900 IP bytes, in 2 s."""

import json

import pytest

from dsmeans.botnet.addresses import address_text
from dsmeans.botnet.findings import Totals
from dsmeans.botnet.flows import FlowReader, LogOptions
from dsmeans.botnet.services import ICMP, PING, TCP
from dsmeans.errors import InputError
from tests.botnet.logs import T0, read

ZEEK = {
    "ts": T0, "id.orig_h": "10.0.0.1", "id.orig_p": 50000, "id.resp_h": "192.0.2.7",
    "id.resp_p": 80, "proto": "tcp", "duration": 2.0, "orig_bytes": 1, "orig_pkts": 5,
    "orig_ip_bytes": 500, "resp_pkts": 4, "resp_ip_bytes": 400,
}  # fmt: skip
EVE = {"timestamp": "x", "flow_id": 1, "src_ip": "10.0.0.1", "src_port": 50000}
EVE |= {"dest_ip": "192.0.2.7", "dest_port": 80, "proto": "TCP"}
EVE_FLOW = {
    "pkts_toserver": 5, "pkts_toclient": 4, "bytes_toserver": 570, "bytes_toclient": 456,
    "start": "2024-01-01T10:00:00.000000+0200", "end": "2024-01-01T10:00:02.000000+0200",
}  # fmt: skip
ARGUS = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"
TABLE = "time,src_ip,dst_ip,proto,port,packets,bytes\n"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


LOGS = {
    "zeek": "#separator \\x09\n#fields\t" + "\t".join(ZEEK) + "\n"
    + "\t".join(map(str, ZEEK.values())) + "\n#close\t2024-01-01-09-00-00\n",
    "zeek json": lines(ZEEK),
    "zeek json with dates": lines(ZEEK | {"ts": "2024-01-01T08:00:00.000000Z"}),
    "argus": ARGUS + "2024/01/01 07:00:00.0,0,man,0,0,,0,0,STA,7,7,7\n"
    "2024/01/01 08:00:00.000000,2.0,tcp,10.0.0.1,50000,   ->,192.0.2.7,0x0050,FIN,9,1026,570\n",
    "nfdump": "ts,te,td,sa,da,sp,dp,pr,ipkt,ibyt,opkt,obyt\n"
    "2024-01-01 08:00:00,2024-01-01 08:00:02,2.000,10.0.0.1,192.0.2.7,50000,80,TCP,5,500,4,400\n"
    "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,900,9,3600,4,100\n",
    "nfdump in and out": "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,inPackets,"
    "inBytes,outPackets,outBytes\n"
    "2024-01-01 08:00:00.000,2.000,6,10.0.0.1,50000,192.0.2.7,80,5,500,4,400\n",
    "nfdump csv-fast": "cnt,firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,packets,"
    f"bytes\n1,{T0}000,{T0 + 2}000,6,10.0.0.1,50000,192.0.2.7,80,9,900\n",
    "nprobe": "FLOW_START_MILLISECONDS,IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,"
    "PROTOCOL,IN_BYTES,IN_PKTS,OUT_BYTES,OUT_PKTS,FLOW_DURATION_MILLISECONDS\n"
    f"{T0}000,10.0.0.1,50000,192.0.2.7,80,6,500,5,400,4,2000\n",
    "aws": "version interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end"
    f" action log-status\n2 eni-1 10.0.0.1 192.0.2.7 50000 80 6 9 900 {T0} {T0 + 2} ACCEPT OK\n",
    "suricata": lines(
        *[EVE | {"event_type": "dns"}] * 1_100,
        EVE | {"event_type": "alert", "flow": EVE_FLOW},
        EVE | {"event_type": "flow", "flow": EVE_FLOW},
    ),
    "cicflowmeter": "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,"
    "Total Fwd Packet,Total Bwd packets,Total Length of Fwd Packet,Total Length of Bwd Packet\n"
    "10.0.0.1,50000,192.0.2.7,80,6,01/01/2024 08:00:00 AM,2000000,5,4,300,240\n",
    "table": "Start Time;End Time;Src IP;Src Port;Dst IP;Dst Port;Proto;Packets;Bytes;Bytes sent\n"
    f"{T0}000;{T0 + 2}000;10.0.0.1;50000;192.0.2.7;80;TCP;9;900;500\n",
}  # fmt: skip


@pytest.mark.parametrize("name", LOGS)
def test_every_format_gives_the_same_flow(tmp_path, name):
    flows, reader = read(tmp_path, LOGS[name])
    (row,) = flows.iter_rows(named=True)
    ends = address_text(row["source"]), row["source_port"], address_text(row["destination"])
    assert (*ends, row["port"], row["protocol"]) == ("10.0.0.1", 50000, "192.0.2.7", 80, TCP)
    assert (row["start"], row["seconds"], row["packets"], row["bytes"]) == (T0, 2, 9, 900)
    assert row["replied"] is (None if name in ("nfdump csv-fast", "aws") else True)
    own_bytes = {"argus": 1026, "suricata": 1026, "cicflowmeter": 540}.get(name, 900)
    assert reader.totals == Totals(1, 9, own_bytes)


def test_files_of_different_formats_are_read_together(tmp_path):
    for name, text in LOGS.items():
        (tmp_path / name).write_text(text)
    reader = FlowReader(LogOptions())
    assert sum(map(len, reader.read_files([tmp_path / name for name in LOGS]))) == len(LOGS)


def test_a_one_way_record_leaves_the_reply_open(tmp_path):
    header = "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
    flows, _ = read(
        tmp_path, header + "2024-01-01 08:00:00.000,0,1,10.0.0.1,0,192.0.2.7,8.0,1,84,1\n"
    )
    assert flows.select("protocol", "port", "replied").row(0) == (ICMP, PING, None)


def test_only_an_echo_request_is_a_ping(tmp_path):
    row = "2024/01/01 08:00:00.0,0,icmp,10.0.0.1,{},->,192.0.2.7,0x7208,ECO,1,72,72\n"
    flows, _ = read(tmp_path, ARGUS + row.format("0x0008") + row.format("0x0303"))
    assert flows.select("port", "replied").rows() == [(PING, False), (0, False)]


def test_link_level_flows_count_but_are_not_studied(tmp_path):
    row = "2024/01/01 08:00:00.0,0,llc,00:00:00:00:00:00,0,->,00:00:00:00:00:00,0,INT,1,60,60\n"
    flows, reader = read(tmp_path, ARGUS + row)
    assert (len(flows), reader.totals) == (0, Totals(1, 1, 60))


def test_bad_rows_are_skipped_counted_and_placed(tmp_path):
    good = f"{T0},10.0.0.1,192.0.2.7,6,80,1,60\n"
    bad = [
        "soon,10.0.0.1,192.0.2.7,6,80,1,60\n",
        f"{T0},10.0.0,::1,6,80,1,60\n",
        f"{T0},::1,::2,tcp.,80,-1,inf\n",
    ]
    flows, reader = read(tmp_path, TABLE + good * 20 + "".join(bad))
    assert (len(flows), reader.totals) == (20, Totals(20, 20, 1_200, skipped=3))
    assert reader.tally.blame["proto"] == 1
    assert reader.tally.places == ["line 22", "line 23", "line 24"]
    with pytest.raises(InputError, match=r"would skip 3 of 4 rows.*'src_ip'"):
        read(tmp_path, TABLE + good + "".join(bad))


def test_an_unclear_date_needs_its_format(tmp_path):
    text = TABLE + "02/01/2024 08:00:00,10.0.0.1,192.0.2.7,6,80,1,60\n"
    with pytest.raises(InputError, match="day or its month first"):
        read(tmp_path, text)
    flows, _ = read(tmp_path, text, time_format="%d/%m/%Y %H:%M:%S")
    assert flows["start"][0] == T0 + 86_400


def test_times_that_went_through_a_spreadsheet(tmp_path):
    flow = ",10.0.0.1,192.0.2.7,6,80,1,60\n"
    assert read(tmp_path, TABLE + "1 Jan 2024 08:00:00" + flow)[0]["start"][0] == T0
    with pytest.raises(InputError, match="--time-format days"):
        read(tmp_path, TABLE + "45292.375" + flow)
    flows, _ = read(tmp_path, TABLE + "45292.375" + flow, time_format="days")
    assert flows["start"][0] == T0 + 3_600


def test_columns_can_be_named(tmp_path):
    text = TABLE.replace("src_ip", "client") + f"{T0},10.0.0.1,192.0.2.7,6,80,1,60\n"
    with pytest.raises(InputError, match="--field source=COLUMN"):
        read(tmp_path, text)
    with pytest.raises(InputError, match="'sauce' is no field"):
        read(tmp_path, text, fields={"sauce": "client"})
    flows, _ = read(tmp_path, text, fields={"source": "Client"})
    assert address_text(flows["source"][0]) == "10.0.0.1"
