"""Whole sites, and the truth about their hosts."""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from dsmeans.botnet.generator.bots import BOTNETS, Botnet
from dsmeans.botnet.generator.log import Log
from dsmeans.botnet.generator.ordinary import Internet
from dsmeans.errors import InputError
from dsmeans.files import write_atomically

# Site s has the addresses 10.s.x.y.
_MAX_SITES, _MIN_HOSTS, _MAX_HOSTS = 255, 50, 60_000
_SERVERS = 3
_MOST_BOTS = 12
_QUIET_SHARE = 0.15


@dataclass(frozen=True)
class GeneratedSite:
    name: str
    flows: pl.DataFrame  # With the columns of Zeek's conn.log, and no label.
    bots: dict[str, str]  # Address -> "irc", "http" or "p2p".
    quiet: frozenset[str]  # The bots that take orders but attack nobody.

    def write(self, folder: Path | str) -> Path:
        """Write the flows as Zeek does, to NAME.log."""
        path = Path(folder) / f"{self.name}.log"
        header = "#separator \\x09\n#path\tconn\n" + "\t".join(["#fields", *self.flows.columns])
        with write_atomically(path) as temporary, temporary.open("wb") as file:
            file.write(f"{header}\n".encode())
            file.flush()
            self.flows.with_columns(pl.col("duration").replace(0, None)).write_csv(
                file, separator="\t", include_header=False, float_precision=6, null_value="-"
            )
        return path


def generate_sites(
    n_sites: int = 3,
    hosts_per_site: int = 100,
    hours: float = 4,
    seed: int = 0,
    *,
    thin: bool = False,
) -> Iterator[GeneratedSite]:
    """Sites with 0 to 12 bots of each botnet, and at the first 12 of each.

    The last of several sites has one bot only, a quiet one. If the botnets are `thin`, each site
    has one or two bots in all.
    """
    if not (
        1 <= n_sites <= _MAX_SITES and _MIN_HOSTS <= hosts_per_site <= _MAX_HOSTS and hours > 0
    ):
        raise InputError(
            f"the generator makes 1 to {_MAX_SITES} sites of {_MIN_HOSTS} to {_MAX_HOSTS:,} hosts,"
            " over more than 0 hours"
        )
    rng = np.random.default_rng(seed)
    internet = Internet(rng)
    botnets: list[Botnet] = [kind(rng) for kind in BOTNETS]
    for site in range(n_sites):
        log = Log(np.random.default_rng([seed, site]), hours * 3_600)
        hosts = (10 << 24) + ((site + 1) << 16) + 1 + np.arange(hosts_per_site)
        internet.fill(log, hosts)
        sizes = log.rng.integers(0 if site else _MOST_BOTS, _MOST_BOTS + 1, len(botnets))
        lone = 0 < site == n_sites - 1 and not thin
        if thin:
            sizes = log.rng.multinomial(log.rng.integers(1, 3), [1 / len(botnets)] * len(botnets))
        elif lone:
            sizes = (np.arange(len(botnets)) == log.rng.integers(len(botnets))).astype(int)
        infected = np.split(log.rng.permutation(hosts[_SERVERS:]), np.cumsum(sizes))
        bots, quiet = {}, set()
        for botnet, members in zip(botnets, infected, strict=False):
            log.run(botnet.control, members)
            for host in members.tolist():
                bots[address := str(ipaddress.IPv4Address(host))] = botnet.name
                if lone or log.rng.random() < _QUIET_SHARE:
                    quiet.add(address)
                else:
                    botnet.attack(log, host)
        yield GeneratedSite(f"site{site + 1}", log.frame(), bots, frozenset(quiet))
