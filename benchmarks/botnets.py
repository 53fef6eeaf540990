"""Botnet detection: the readers, real captures, generated sites, what is sent, and speed.

    python benchmarks/botnets.py --data DIR        DIR/flows holds the public captures
    python benchmarks/botnets.py --only generated --seeds 10

Every run uses the defaults. The truth is used here, for scoring, and never by the search.
"""

import argparse
import csv
import ipaddress
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.botnet.flows import FlowReader, LogOptions
from dsmeans.botnet.generator import generate_sites
from dsmeans.botnet.generator.log import START
from dsmeans.botnet.search import read_capture, search, search_together
from dsmeans.botnet.traffic import Scope

# For the independent count: the columns that add up to a format's packets, and to its bytes.
SUMS = (
    (["orig_pkts", "resp_pkts"], ["orig_ip_bytes", "resp_ip_bytes"]),
    (["TotPkts"], ["TotBytes"]),
    (["ipkt", "opkt"], ["ibyt", "obyt"]),
    (["pkts_toserver", "pkts_toclient"], ["bytes_toserver", "bytes_toclient"]),
    (
        ["Total Fwd Packet", "Total Bwd packets"],
        ["Total Length of Fwd Packet", "Total Length of Bwd Packet"],
    ),
    (
        ["Total Fwd Packets", "Total Backward Packets"],
        ["Total Length of Fwd Packets", "Total Length of Bwd Packets"],
    ),
)
CTU = "147.32.0.0/16"
CAPTURES = (
    (["ctu13_scenario12.csv"], [CTU], [f"147.32.84.{n}" for n in (165, 191, 192)]),
    (["iot23_mirai.conn.log"], [], ["192.168.1.195"]),
    (["njrat.conn.log"], [], ["192.168.1.115"]),
    (["port_scan.conn.log"], [], ["172.16.1.11"]),
    (["ctu_normal40.conn.log"], [CTU], []),
    (
        ["cicids2017_botnet.csv", "cicids2017_benign.csv"],
        [],
        [f"192.168.10.{n}" for n in (5, 8, 9, 14, 15)],
    ),
)
N_SITES, HOSTS_PER_SITE = 10, 500


def records(path):
    """A log's flows as dictionaries, by the standard library alone."""
    lines = path.read_text().splitlines()
    if lines[0].startswith("{"):
        events = map(json.loads, lines)
        return [e.get("flow", e) for e in events if e.get("event_type", "flow") == "flow"]
    lines = [line.removeprefix("#fields\t") for line in lines]
    lines = [line for line in lines if not line.startswith("#")]
    if "Summary" in lines:
        lines = lines[: lines.index("Summary")]
    rows = csv.DictReader(lines, delimiter="\t" if "\t" in lines[0] else ",", skipinitialspace=True)
    return [row for row in rows if row.get("Proto") not in ("man", "Proto")]


def count(path):
    flows = records(path)
    columns = next(pair for pair in SUMS if pair[0][0] in flows[0])
    return len(flows), *(sum(int(float(f[c])) for f in flows for c in names) for names in columns)


def readers(arguments):
    print(f"{'log':32} {'flows':>7} {'packets':>10} {'bytes':>14} skipped  independent count")
    for path in sorted((arguments.data / "flows").iterdir()):
        reader = FlowReader(LogOptions())
        for _ in reader.read_files([path]):
            pass
        t, counted = reader.totals, count(path)
        verdict = "equal" if (t.flows, t.packets, t.bytes) == counted else f"DIFFERS: {counted}"
        print(f"{path.name:32} {t.flows:7,} {t.packets:10,} {t.bytes:14,} {t.skipped:7}  {verdict}")


def captures(arguments):
    for names, local, bots in CAPTURES:
        paths = [arguments.data / "flows" / name for name in names]
        found = search(read_capture(paths, Scope.of(local)))
        print(f"{' + '.join(names)}: {found.sites[0].n_hosts} local hosts")
        for rank, host in enumerate(found.hosts, 1):
            truth, verdict = "bot" if host.host in bots else "clean", "flagged" * host.flagged
            print(f"  {rank:2} {host.host:15} {truth:5} score {host.score:.3f} {verdict}")
        missed = set(bots) - {host.host for host in found.hosts}
        print(f"  the other hosts score 0, among them {len(missed)} bots {sorted(missed) or ''}")
        print_channels(found.channels[:3], bots)


def print_channels(channels, bots):
    for c in channels:
        truth = "bot" if c.host in bots else "clean"
        print(f"     channel {c.host} ({truth}) to {c.server} {c.protocol}/{c.port}: {c.score:.2f}")


def three_sites(arguments):
    """CTU-13's hosts, dealt to three sites with one bot each."""
    (name,), local, bots = CAPTURES[0]
    flows = pl.read_csv(arguments.data / "flows" / name, infer_schema=False)
    others = sorted(set(flows["SrcAddr"]) - set(bots))
    with tempfile.TemporaryDirectory() as folder:
        read = []
        for n, bot in enumerate(bots):
            path = Path(folder) / f"{n}.csv"
            flows.filter(pl.col("SrcAddr").is_in([bot, *others[n::3]])).write_csv(path)
            read.append(read_capture([path], Scope.of(local), name=bot))
    found = search_together(read)
    for bot in bots:
        print(f"the site of {bot}:", [(h.host, h.score) for h in found.hosts if h.site == bot])
        print_channels([c for c in found.channels if c.site == bot][:1], bots)


def leaks(messages, addresses):
    """How many addresses of any kind occur as text, and how many of these as four bytes."""
    data = b"\n".join(messages)
    as_text = {found.decode() for found in re.findall(rb"(?=(\d+\.\d+\.\d+\.\d+))", data)}
    words = np.concatenate(
        [
            np.frombuffer(data, order, (len(data) - start) // 4, start)
            for start in range(4)
            for order in ("<u4", ">u4")
        ]
    )
    numbers = np.array([int(ipaddress.IPv4Address(a)) for a in addresses], dtype=np.uint32)
    return len(as_text), int(np.isin(numbers, words).sum())


def run_sites(sites, folder, scope=None):
    read = [read_capture([site.write(folder)], scope, name=site.name) for site in sites]
    messages = []
    found = search_together(read, tap=lambda _sender, _receiver, data: messages.append(data))
    return read, found, messages


def generated(arguments):
    print("seed      flows  bots  flagged  flagged alone  clean flagged  lone bot: together, alone")
    sums = np.zeros(6, dtype=int)
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        sites = list(generate_sites(N_SITES, HOSTS_PER_SITE, seed=seed))
        with tempfile.TemporaryDirectory() as folder:
            read, found, _ = run_sites(sites, folder)
        bots = {host for site in sites for host in site.bots}
        flagged = {host.host for host in found.flagged}
        alone = [search(capture) for capture in read]
        flagged_alone = {host.host for each in alone for host in each.flagged}
        ((lone, family),) = sites[-1].bots.items()
        listed_alone = lone in {host.host for host in alone[-1].hosts}
        hits = (len(bots), len(bots & flagged), len(bots & flagged_alone), len(flagged - bots))
        sums += (*hits, lone in flagged, listed_alone)
        verdicts = (
            "flagged" if lone in flagged else "MISSED",
            "LISTED" if listed_alone else "absent",
        )
        print(
            f"{seed:4} {sum(c.totals.flows for c in read):10,} {hits[0]:5} {hits[1] / hits[0]:8.1%}"
            f" {hits[2] / hits[0]:14.1%} {hits[3]:14}  {family}: {', '.join(verdicts)}"
        )
    n_bots, n_clean = sums[0], arguments.seeds * N_SITES * HOSTS_PER_SITE - sums[0]
    print(
        f"all: {sums[1] / n_bots:.1%} of {n_bots:,} bots flagged ({sums[2] / n_bots:.1%} alone),"
        f" {sums[3] / n_clean:.3%} of {n_clean:,} clean hosts; the lone bot is flagged in {sums[4]}"
        f" of {arguments.seeds} runs, and listed alone in {sums[5]}"
    )


def thin(arguments):
    """50 sites with one or two bots each, together and alone."""
    print("seed  bots  quiet  clean | together: bots  quiet  clean | alone: bots  quiet  clean")
    rows = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        sites = list(generate_sites(50, 100, seed=seed, thin=True))
        with tempfile.TemporaryDirectory() as folder:
            read, found, _ = run_sites(sites, folder)
        bots = {host for site in sites for host in site.bots}
        quiet = {host for site in sites for host in site.quiet}
        rows.append([len(bots), len(quiet), 50 * 100 - len(bots)])
        for results in ([found], map(search, read)):
            flagged = {host.host for result in results for host in result.flagged}
            rows[-1] += len(flagged & bots), len(flagged & quiet), len(flagged - bots)
        print("{:4} {:5} {:6} {:6} | {:14} {:6} {:6} | {:11} {:6} {:6}".format(seed, *rows[-1]))
    every, *flagged = np.sum(rows, axis=0).reshape(3, 3)
    for how, counts in zip(("together", "alone"), flagged, strict=True):
        print(
            "{}: {:.1%} of bots, {:.1%} of quiet ones, {:.3%} of clean".format(how, *counts / every)
        )


def outages(arguments):
    """A site of 500 hosts for six hours. From 09:10 on, for a while, nothing answers anyone."""
    print("minutes  bots  flagged  clean flagged  scanners in the outage  found")
    for seed, minutes in enumerate((10, 30, 60, 120, 180), arguments.first_seed):
        site = next(generate_sites(1, 500, hours=6, seed=seed))
        down = pl.col("ts").is_between(START + 4_200, START + 4_200 + 60 * minutes)
        failed = {"duration": 0, "orig_pkts": 1, "orig_ip_bytes": 60}
        failed |= {"resp_pkts": 0, "resp_ip_bytes": 0}
        lost = down & (pl.col("resp_pkts") > 0)
        cut = (pl.when(lost).then(v).otherwise(name).alias(name) for name, v in failed.items())
        with tempfile.TemporaryDirectory() as folder:
            path = replace(site, flows=site.flows.with_columns(cut)).write(folder)
            found = search(read_capture([path]))
        flagged = {host.host for host in found.flagged}
        scanners = set(site.flows.filter(down, pl.col("id.resp_p") == 445)["id.orig_h"])
        seen = {host.host for host in found.hosts if "scan" in host.attacks}
        print(
            f"{minutes:7} {len(site.bots):5} {len(flagged & set(site.bots)):8}"
            f" {len(flagged - set(site.bots)):14} {len(scanners):23} {len(scanners & seen):6}"
        )


def privacy(_arguments):
    """Short byte strings occur by chance, so the real test is to change every address."""
    sites = list(generate_sites(N_SITES, HOSTS_PER_SITE))
    ends = pl.col("id.orig_h", "id.resp_h")
    moved = ends.str.replace(r"^10\.", "44.").str.replace(r"^198\.", "199.")
    twins = [replace(site, flows=site.flows.with_columns(moved)) for site in sites]
    with tempfile.TemporaryDirectory() as folder:
        messages = run_sites(sites, folder)[2]
        others = run_sites(twins, folder, Scope.of(["44.0.0.0/8"]))[2]
    addresses = pl.concat(c for site in sites for c in site.flows.select(ends)).unique().to_list()
    as_text, as_bytes = leaks(messages, addresses)
    print(f"{len(messages)} messages of {sum(map(len, messages)):,} bytes in all")
    chance = len(addresses) * 2 * sum(map(len, messages)) / 2**32
    print(f"{as_text} addresses occur as text")
    print(
        f"{as_bytes} of {len(addresses):,} equal some four bytes; chance gives about {chance:.0f}"
    )
    print(f"with every address changed, the messages are equal: {messages == others}")


def write_large_log(folder, n_flows):
    """One site of 5,000 hosts, over as many hours as it takes."""
    per_hour = len(next(generate_sites(1, 5_000, hours=4)).flows) / 4
    site = next(generate_sites(1, 5_000, hours=1.05 * n_flows / per_hour))
    return replace(site, flows=site.flows.head(n_flows)).write(folder), set(site.bots)


def speed(arguments):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            path, bots = pool.submit(write_large_log, folder, arguments.flows).result()
        began = time.perf_counter()
        command = [sys.executable, "-m", "dsmeans", "botnet", path, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, _, usage = os.wait4(process.pid, 0)
        seconds, size = time.perf_counter() - began, path.stat().st_size
    found = json.loads(output)
    flagged = {host["host"] for host in found["hosts"] if host["flagged"]}
    print(
        f"{found['totals']['flows']:,} flows ({size / 1e6:,.0f} MB of Zeek TSV): {seconds:.1f} s,"
        f" {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB at most;"
        f" {len(flagged & bots)} of {len(bots)} bots and {len(flagged - bots)} clean hosts flagged"
    )


PARTS = speed, readers, captures, three_sites, generated, thin, outages, privacy


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder that holds flows/")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=200, help="lower ones tuned the design")
    parser.add_argument("--flows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"\n== {name}", flush=True)
        if name in ("readers", "captures", "three_sites") and arguments.data is None:
            print("needs --data")
        else:
            parts[name](arguments)


if __name__ == "__main__":
    main()
