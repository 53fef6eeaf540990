"""Studies of four sites with 100 rows each, against one fit of all their rows.

python benchmarks/studies.py
"""

from datetime import UTC, datetime, timedelta
from itertools import cycle

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from generated.blobs import unlike_blobs
from printout import parse_options, print_table

from dsmeans import Model
from dsmeans.clustering.fit import fit_rows
from dsmeans.node.config.consortium import Consortium, Member
from dsmeans.node.config.identity import issue_certificate
from dsmeans.simulation.scores import adjusted_rand
from dsmeans.study.course import Course
from dsmeans.study.messages import Plan
from dsmeans.study.own_table import OwnTable
from dsmeans.study.sealing import Seal
from dsmeans.tables.batch import Batch

SITES, N_ROWS, N_TABLES = "abcd", 400, 60


def study(rows, protocol, rng):
    """The model, and the turns that all sites took together. Rows are dealt out at random."""
    keys = {site: Ed25519PrivateKey.from_private_bytes(rng.bytes(32)) for site in SITES}
    expires = datetime.now(UTC) + timedelta(days=1)
    members = [Member(name=s, certificate=issue_certificate(keys[s], s, expires)) for s in SITES]
    columns = tuple(f"x{j}" for j in range(rows.shape[1]))
    consortium = Consortium(columns=columns, protocol=protocol, members=tuple(members))
    courses = {}
    for site, own in zip(SITES, np.array_split(rng.permutation(rows), len(SITES)), strict=True):
        seal = Seal(site, keys[site], consortium.roster())
        batch = Batch(own, np.ones(len(own), bool), pl.DataFrame(), 0)
        table = OwnTable([batch], consortium.terms(), consortium.min_rows, seal)
        courses[site] = Course(Plan.of(consortium, "trial"), table, seal)
    for turn, site in enumerate(cycle(SITES), 1):
        while body := courses[site].next_body():
            for course in courses.values():
                course.take(site, body)
        if len(SITES) <= turn and (result := courses[site].result()):
            return Model.from_bytes(result.model), turn + len(SITES) - 1
    raise AssertionError


def round_blobs(rng):
    k, d = rng.integers(2, 7), rng.choice([2, 4, 8, 16])
    return rng.normal(rng.uniform(-10, 10, (k, d))[rng.integers(k, size=N_ROWS)])


def uneven_blobs(rng):
    return unlike_blobs(rng, n=N_ROWS, k=int(rng.integers(2, 7)), d=int(rng.choice([2, 4, 10])))[0]


def quality(options):
    """ARI against the pooled fit's labels, and turns through a folder."""

    def row(make, protocol):
        scores, turns = [], []
        for seed in range(max(1, round(N_TABLES * options.share))):
            rows = make(rng := np.random.default_rng(seed))
            model, n_turns = study(rows, protocol, rng)
            scores.append(adjusted_rand(fit_rows(rows).labels, model.predict(rows)))
            turns.append(n_turns / len(SITES))
        figures = np.mean(scores), np.median(scores), np.mean(np.array(scores) >= 0.9)
        name = make.__name__.replace("_", " ")
        return name, protocol, *(f"{figure:.2f}" for figure in figures), f"{np.mean(turns):.1f}"

    headers = ["tables", "protocol", "mean ARI", "median", "share at 0.9", "turns of each site"]
    rows = (row(make, p) for make in (round_blobs, uneven_blobs) for p in ("sums", "digest"))
    print_table("Studies", headers, rows)


if __name__ == "__main__":
    quality(parse_options(__doc__, {"quality": quality}))
