"""Fit the weights of the merge rule, on generated tables alone, and write them into the package.

    python benchmarks/fit_merge_rule.py

Each table is summarized as the product would, exactly or from noisy sums, and merged by the rule
so far. The pairs that it meets, past its own mistakes, are the examples for the next rule.
"""

import argparse
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from generated.draws import log_uniform, pick
from generated.tables import HARD_KINDS, KINDS, any_table
from joblib import Parallel, delayed
from sklearn.neural_network import MLPClassifier

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.estimate import pieces_of
from dsmeans.clustering.find_k.measures import Measures
from dsmeans.clustering.find_k.merging import merge_pieces
from dsmeans.clustering.find_k.pieces import Pieces
from dsmeans.clustering.find_k.rule import WEIGHTS, Rule
from dsmeans.clustering.from_cells import FitOptions, measured
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.summary.summarizer import summarize
from dsmeans.protocol.sums.passes.pool import shared_cells

# The tables of each round and their kinds, the passes over all examples so far, and the networks
# fitted. The first round is merged by the truth, with errors.
ROUNDS = (
    (400, KINDS, 8, 1),
    (1600, KINDS, 8, 1),
    (6000, KINDS, 8, 2),
    (24_000, KINDS, 14, 4),
    (5000, HARD_KINDS, 14, 4),
)
HIDDEN = (96, 48)
_TABLES_PER_JOB = 100
# Enough rows to tell what each piece holds.
_CHECKED_ROWS, _RARE_ROWS = 8000, 100
# Passes are slow on large tables, and give them cells much like exact ones.
_SUMMED_VALUES = 150_000


Examples = tuple[np.ndarray, np.ndarray]


class Lesson(NamedTuple):
    pieces: Pieces
    truth: np.ndarray  # (pieces, 1 + K): the rows of noise, and of each cluster
    kind: str


def prepare(seed: int, kinds: dict = KINDS) -> Lesson | None:
    rng = np.random.default_rng(seed)
    rows, truth, kind = any_table(rng, kinds)
    options = FitOptions(scale=rng.random() < 0.93)
    summary = pick(rng, [_exact, _from_sums, _from_parts], [14, 5, 2])
    if summary is _from_sums:
        rows, truth = (own[: _SUMMED_VALUES // (8 + rows.shape[1])] for own in (rows, truth))
    cells = summary(rows, options, rng)
    if len(cells) < 2:
        return None
    cells, frame = measured(cells, options)
    if len(cells) < 2 or not frame.used.any():
        return None
    points, means = (frame.muting_scale.points(own) for own in (rows[:_CHECKED_ROWS], cells.mean))
    counted, sizes = np.zeros((len(cells), truth.max() + 2)), np.bincount(truth + 1)
    np.add.at(counted, (nearest(points, means)[0], truth[: len(points)] + 1), 1)
    if len(at := np.flatnonzero(~counted.any(axis=1))):  # such a cell goes by the nearest row
        counted[at, truth[nearest(means[at], points)[0]] + 1] = 0.1
    if len(rows) > _CHECKED_ROWS and rng.random() < 0.4:
        # as if from many more rows, among which the rare stay as few
        is_rare = (cells.count < 4) | (sizes[counted.argmax(axis=1)] < _RARE_ROWS)
        cells = replace(cells, count=cells.count * np.where(is_rare, 1, log_uniform(rng, 2, 3000)))
    pieces = pieces_of(cells, frame)
    held = np.zeros((len(pieces.component), len(sizes)))
    np.add.at(held, pieces.piece, counted)
    return Lesson(pieces, held, kind)


def _exact(rows: np.ndarray, options: FitOptions, rng: np.random.Generator) -> Cells:
    fewer = pick(rng, [1, 2, 4], [4, 2, 1]) if len(rows) > 4000 else 1  # as a large fit's sample
    return summarize(rows, None, options.max_cells(rows.shape[1]) // fewer, options.scale)


def _from_sums(rows: np.ndarray, options: FitOptions, rng: np.random.Generator) -> Cells:
    return shared_cells(rows, pick(rng, [1, 5], [1, 6]), rng, fit=options)


def _from_parts(rows: np.ndarray, options: FitOptions, rng: np.random.Generator) -> Cells:
    """Cells that overlap: of a stream's chunks, Dask's blocks, or the sites of `digest`."""
    parts = np.array_split(rows, 1 + min(int(log_uniform(rng, 1, 8)), len(rows) // 100))
    most = pick(rng, [options.max_cells(rows.shape[1]), min(256, len(parts[0]) // 7)])
    return Cells.concatenate(summarize(part, None, most, options.scale) for part in parts)


def examples(lesson: Lesson, rule: Rule | None, seed: int) -> Examples | None:
    """Measures of the pairs that `rule` meets, and the right answers."""
    rng, seen, answers = np.random.default_rng(seed), [], []
    sizes, measure = lesson.truth.sum(axis=0), Measures(lesson.pieces)

    def judge(groups, which):
        held = np.zeros((len(groups.size) + 1, len(sizes)))
        np.add.at(held, groups.group, lesson.truth)
        a, b = held[groups.ends[which].T]
        rows_a, rows_b = a.sum(axis=1), b.sum(axis=1)
        # The smaller group belongs where most of its own cluster is, or with more of the same.
        own = a.argmax(axis=1)
        is_same = (own == b.argmax(axis=1)) | (b[np.arange(len(b)), own] > sizes[own] / 2)
        right = np.column_stack([is_same, a[:, 0] > rows_a / 2, b[:, 0] > rows_b / 2])
        measures = measure(groups, which)
        # Large and late pairs are few, and a mistake in one costs most.
        share, lateness = rows_a / sizes.sum(), min(1, 12 / len(groups.ends)) ** 0.8
        chance = 0.008 + (0.1 + 12 * share) * (lateness + 8 * share)
        odds = rule.odds(measures) if rule else None
        if rule:  # and so is a doubtful scrap beside a whole cluster
            chance += 0.12 * (np.abs(odds[:, 0]) < 3) * (rows_b > 4 * rows_a)
        is_kept = rng.random(len(which)) < chance
        seen.append(measures[is_kept])
        answers.append(right[is_kept])
        return odds if rule else 7 * right - 3.5 + 1.5 * rng.standard_normal(right.shape)

    merge_pieces(lesson.pieces, judge)
    return (np.concatenate(seen), np.concatenate(answers)) if seen else None


def fit(measures: np.ndarray, right: np.ndarray, epochs: int, n_networks: int) -> Rule:
    bounds = np.array([measures.min(axis=0), measures.max(axis=0)])
    middle, spread = measures.mean(axis=0), measures.std(axis=0) + 1e-3
    scaled = (measures - middle) / spread
    nets = Parallel(-1)(delayed(_network)(scaled, right, epochs, s) for s in range(n_networks))
    layers = [np.array(layer) for layer in zip(*nets, strict=True)]
    layers[0][:, :-1] /= spread[:, None]
    layers[0][:, -1] -= middle @ layers[0][:, :-1]
    return Rule(bounds, layers)


def _network(scaled: np.ndarray, right: np.ndarray, epochs: int, seed: int) -> list[np.ndarray]:
    net = MLPClassifier(
        HIDDEN, alpha=0.1, batch_size=512, random_state=seed, warm_start=True, tol=0
    )
    for rate, share in ((3e-3, 0.6), (7e-4, 0.25), (1e-4, 0.15)):
        net.set_params(learning_rate_init=rate, max_iter=max(1, round(share * epochs)))
        with warnings.catch_warnings(action="ignore"):  # that it stopped, as it was told to
            net.fit(scaled, right)
    return [np.vstack(layer) for layer in zip(net.coefs_, net.intercepts_, strict=True)]


def _job(seeds: range, kinds: dict, rule: Rule | None) -> list[Examples]:
    lessons = ((prepare(seed, kinds), seed) for seed in seeds)
    return [found for own, seed in lessons if own and (found := examples(own, rule, seed))]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rule, found, first = None, [], 0
    for n_tables, kinds, epochs, n_networks in ROUNDS:
        starts = range(first, first := first + n_tables, _TABLES_PER_JOB)
        jobs = (delayed(_job)(range(at, at + _TABLES_PER_JOB), kinds, rule) for at in starts)
        found += [own for job in Parallel(-1)(jobs) for own in job]
        measures, right = map(np.concatenate, zip(*found, strict=True))
        before, rule = rule, fit(measures, right, epochs, n_networks)
        print(f"{first:,} tables, {len(right):,} pairs", flush=True)
    # The last round leans toward the hard kinds, so the networks before it keep their say.
    layers = map(np.concatenate, zip(before.layers, rule.layers, strict=True))
    np.savez(WEIGHTS, rule.bounds, *layers)


if __name__ == "__main__":
    main()
