"""Fit the weights of the merge rule, on generated tables alone, and write them into the package.

    python benchmarks/fit_merge_rule.py

Each table is summarized as the product would, exactly or from noisy sums, and merged by the rule
so far. The pairs that it meets, past its own mistakes, are the examples for the next rule.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from generated.draws import log_uniform
from generated.tables import any_table
from joblib import Parallel, delayed
from sklearn.neural_network import MLPClassifier

from dsmeans.clustering.find_k.estimate import pieces_of
from dsmeans.clustering.find_k.merging import merge_pieces
from dsmeans.clustering.find_k.pieces import Pieces
from dsmeans.clustering.find_k.rule import Rule
from dsmeans.clustering.fit import FitOptions, measured
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.summary.summarizer import summarize
from dsmeans.protocol.sums.passes.pool import shared_cells

# The tables of each round. The first is merged by the truth, with errors.
ROUNDS = (600, 1500, 4000, 9000)
HIDDEN = (64, 32)
SHARE_FROM_SUMS = 0.2


class Lesson(NamedTuple):
    pieces: Pieces
    truth: np.ndarray  # (pieces, 1 + K): the rows of noise, and of each cluster
    kind: str


def prepare(seed: int) -> Lesson | None:
    rng = np.random.default_rng(seed)
    rows, truth, kind = any_table(rng)
    options = FitOptions(scale=rng.random() < 0.93)
    if rng.random() < SHARE_FROM_SUMS and len(rows) > 50:
        cells, kind = shared_cells(rows, 5, rng, fit=options), kind + " from sums"
    else:
        most = options.max_cells(rows.shape[1]) // (
            1 if rng.random() < 0.7 or len(rows) < 5000 else 2
        )
        cells = summarize(rows, None, most, options.scale)
    if len(rows) > 15_000 and rng.random() < 0.3:  # as if from many more rows
        is_rare = np.bincount(truth + 1).min(initial=1000, where=np.bincount(truth + 1) > 0) < 100
        factor = np.where(is_rare & (cells.count < 4), 1, log_uniform(rng, 2, 3000))
        cells = replace(cells, count=cells.count * factor)
    cells, frame = measured(cells, options)
    if len(cells) < 2 or not frame.used.any():
        return None
    pieces = pieces_of(cells, frame)
    points, means = (frame.muting_scale.points(own) for own in (rows, cells.mean))
    counted = np.zeros((len(pieces.component), truth.max() + 2))
    np.add.at(counted, (pieces.piece[nearest(points[:15_000], means)[0]], truth[:15_000] + 1), 1)
    np.add.at(
        counted, (pieces.piece, truth[nearest(means, points[: 1 + 4 * len(cells)])[0]] + 1), 1e-3
    )
    return Lesson(pieces, counted, kind)


def examples(lesson: Lesson, rule: Rule | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Measures of the pairs that `rule` meets, and the right answers."""
    rng, seen, answers = np.random.default_rng(seed), [], []
    sizes = lesson.truth.sum(axis=0)

    def judge(groups, which):
        if not len(which):
            return np.empty((0, 3))
        held = np.zeros((len(groups.size) + 1, len(sizes)))
        np.add.at(held, groups.group, lesson.truth)
        a, b = held[groups.ends[which].T]
        rows_a, rows_b = a.sum(axis=1), b.sum(axis=1)
        # The smaller group belongs where most of its own cluster is, or with more of the same.
        own = a.argmax(axis=1)
        is_same = (own == b.argmax(axis=1)) | (b[np.arange(len(b)), own] > sizes[own] / 2)
        right = np.column_stack([is_same, a[:, 0] > rows_a / 2, b[:, 0] > rows_b / 2])
        measures = groups.measure(which)
        # Large and late pairs are few, and a mistake in one costs most.
        share, lateness = rows_a / sizes.sum(), min(1, 12 / len(groups.ends)) ** 0.8
        is_kept = rng.random(len(which)) < 0.008 + (0.1 + 12 * share) * (lateness + 8 * share)
        seen.append(measures[is_kept])
        answers.append(right[is_kept])
        return (
            rule.odds(measures)
            if rule
            else 7 * right - 3.5 + 1.5 * rng.standard_normal(right.shape)
        )

    merge_pieces(lesson.pieces, judge)
    return (np.concatenate(seen), np.concatenate(answers)) if seen else None


def fit(measures: np.ndarray, right: np.ndarray, epochs: int, n_networks: int) -> Rule:
    bounds = np.array([measures.min(axis=0), measures.max(axis=0)])
    middle, spread = measures.mean(axis=0), measures.std(axis=0) + 1e-3
    scaled = (measures - middle) / spread
    nets = Parallel(n_networks)(
        delayed(_network)(scaled, right, epochs, s) for s in range(n_networks)
    )
    layers = [np.array(layer) for layer in zip(*nets, strict=True)]
    layers[0][:, :-1] /= spread[:, None]
    layers[0][:, -1] -= middle @ layers[0][:, :-1]
    return Rule(bounds, layers)


def _network(scaled: np.ndarray, right: np.ndarray, epochs: int, seed: int) -> list[np.ndarray]:
    net = MLPClassifier(
        HIDDEN, alpha=0.03, batch_size=512, random_state=seed, warm_start=True, tol=0
    )
    for rate, share in ((3e-3, 0.6), (7e-4, 0.25), (1e-4, 0.15)):
        net.set_params(learning_rate_init=rate, max_iter=max(1, round(share * epochs)))
        with warnings.catch_warnings(action="ignore"):  # that it stopped, as it was told to
            net.fit(scaled, right)
    return [np.vstack(layer) for layer in zip(net.coefs_, net.intercepts_, strict=True)]
