"""A pass on shared centres: one step of the paper's distributed K-Means, with a K that grows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.partition import compress
from dsmeans.protocol.release.frames import constant_columns
from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.release.pieces import MAX_STRATA
from dsmeans.protocol.sums.passes.layer import Layer
from dsmeans.protocol.sums.passes.planning import merge_light, split_heavy
from dsmeans.protocol.sums.passes.question import (
    Finite,
    Kinds,
    Outcome,
    Rules,
    Strata,
    Totals,
)
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.protocol.wire.rounding import round_cells

# A pass has up to this many times the cells of the last. More would leave many of them empty.
_GROWTH = 4
# However many cells there are, so many may split, or a wide one could stay for good.
_ALWAYS_SPLIT = 8
# Passes that only move the centres, once there are enough of them.
_SETTLING_PASSES = 2
# A pool ends after so many passes on centres: when it began with nothing, or with earlier cells.
_MOST_PASSES, _MOST_RESUMED_PASSES = 10, 5
# A window holds the cells of several pools, so those of a stream need fewer each.
_RESUMED_CELL_SHARE = 0.75
# The spread of a constant column, as a share of its value.
_CONSTANT_SPREAD = 1e-4
# Half a step, as on one machine. With less, the levels of categories would take up all the cells.
_LEAST_WHOLE_SPREAD = 0.5


class Centres(msgspec.Struct, tag=3, array_like=True, dict=True):
    # The scale under which a centre is nearest.
    center: list[Finite]
    spread: list[Annotated[float, msgspec.Meta(gt=0, le=1e300)]]
    kinds: Kinds
    # By stratum, packed: what each centre is expected to get.
    cells: dict[Annotated[int, msgspec.Meta(ge=0, lt=MAX_STRATA)], bytes]
    # Passes after this one: those that are planned, and those that there may be at most.
    n_planned: int
    n_allowed: int

    def check(self, n_columns: int, most_cells: int) -> None:
        listed = self.kinds.whole + self.kinds.gappy
        fits = len(self.center) == len(self.spread) == n_columns >= len(self.kinds.gappy)
        for data in self.cells.values():
            cells = unpack_cells(data, 2 * most_cells * n_columns)
            fits &= len(cells) > 0 and cells.n_columns == n_columns
        if not (fits and all(0 <= j < n_columns for j in listed)):
            raise BadMessage("the centres of a pass do not fit the columns")

    @cached_property
    def layers(self) -> dict[int, Layer]:
        scale = Scale(np.array(self.center), np.array(self.spread))
        return {s: Layer(unpack_cells(data), scale, self.kinds) for s, data in self.cells.items()}

    @cached_property
    def noise(self) -> np.ndarray:
        totals = np.full(Totals.size(len(self.center)), COUNT_NOISE)
        return np.concatenate([totals, *(layer.noise for layer in self.layers.values())])

    def sums(self, strata: Strata) -> np.ndarray:
        layers = (
            layer.sums(strata[s]) if strata.get(s) else np.zeros(layer.noise.size)
            for s, layer in self.layers.items()
        )
        return np.concatenate([*Totals.of(strata, len(self.center)), *layers])

    def follow(self, sums: np.ndarray, rules: Rules) -> "Centres | Outcome":
        totals, sums = Totals.read(sums, rules)
        parts = np.split(sums, np.cumsum([layer.noise.size for layer in self.layers.values()]))
        readings = {
            stratum: layer.read(part, rules)
            for (stratum, layer), part in zip(self.layers.items(), parts, strict=False)
        }
        found = {s: self._at_floor(reading.cells, rules) for s, reading in readings.items()}
        if not (_size(found) or np.delete(totals.rows, list(found)).any()):
            return Outcome.empty(rules.n_columns)
        # If all rows are of strata that have no centre yet, those start from what was expected.
        expected = (layer.frames.expected for layer in self.layers.values())
        everything = Cells.concatenate(found.values() if _size(found) else expected).pooled()
        overlap = sum(reading.n_overlapping for reading in readings.values()) / everything.n_rows
        kinds = totals.kinds(min(max(float(overlap), 0.0), 1.0) if rules.by_entity else None)
        known = _one_cell_each(everything, totals)
        known |= {s: Cells.concatenate([found[s], r.far]) for s, r in readings.items()}
        following = _ask(known, kinds, rules, self.n_planned - 1, self.n_allowed - 1)

        is_misfit = any(reading.is_misfit(rules) for reading in readings.values())
        if sum(len(layer.frames) for layer in following.layers.values()) > 1.5 * _size(found) + 2:
            following.n_planned = max(following.n_planned, _SETTLING_PASSES)
        elif is_misfit or _size(known) > _size(found):
            following.n_planned = max(following.n_planned, 0)
        if min(following.n_planned, following.n_allowed) >= 0:
            return following
        placed = {s: r.cells.take(~(r.is_astray & r.is_misfit(rules))) for s, r in readings.items()}
        return _outcome({s: self._at_floor(cells, rules) for s, cells in placed.items()}, kinds)

    def _at_floor(self, cells: Cells, rules: Rules) -> Cells:
        least = rules.floor - 0.5
        cells = merge_light(cells, least, Scale(np.array(self.center), np.array(self.spread)))
        return cells.take(cells.count >= least)


def first_centres(everything: Cells, totals: Totals, rules: Rules) -> Centres:
    """The first pass on centres, from one cell of all rows."""
    cells = _one_cell_each(everything, totals) or {0: everything}
    kinds = totals.kinds(overlap=1.0 if rules.by_entity else None)
    return _ask(cells, kinds, rules, _SETTLING_PASSES, _MOST_PASSES - 1)


def resumed_centres(earlier: Sequence[Outcome], n_rows: float | None, rules: Rules) -> Centres:
    """A pass from the cells of earlier pools, the newest last, for `n_rows` or as many as it had.

    Several pools keep the centre of a small cluster that one of them missed by chance.
    """
    rules = replace(rules, cell_share=_RESUMED_CELL_SHARE)
    cells = Cells.concatenate(outcome.cells for outcome in earlier)
    strata = np.concatenate([outcome.strata for outcome in earlier])
    count = cells.count * (n_rows or earlier[-1].cells.n_rows) / cells.n_rows
    cells, scale = Cells(count, cells.mean, cells.variance), _scale(cells, earlier[-1].kinds, rules)
    by_stratum = {
        s: merge_light(
            compress(cells.take(strata == s), rules.most_cells, scale),
            rules.cell_rows,
            scale,
        )
        for s in np.unique(strata).tolist()
    }
    return _ask(by_stratum, earlier[-1].kinds, rules, 0, _MOST_RESUMED_PASSES - 1)


def _size(strata: Mapping[int, Cells]) -> int:
    return sum(map(len, strata.values()))


def _one_cell_each(everything: Cells, totals: Totals) -> dict[int, Cells]:
    held = np.flatnonzero(totals.rows).tolist()
    return {s: Cells([totals.rows[s]], everything.mean, everything.variance) for s in held}


def _ask(
    known: Mapping[int, Cells], kinds: Kinds, rules: Rules, n_planned: int, n_allowed: int
) -> Centres:
    known = {stratum: cells for stratum, cells in known.items() if len(cells)}
    scale = _scale(Cells.concatenate(known.values()), kinds, rules)
    packed = {
        s: pack_cells(_rounded(c)) for s, c in sorted(_split(known, kinds, scale, rules).items())
    }
    return Centres(
        scale.center.tolist(), scale.spread.tolist(), kinds, packed, n_planned, n_allowed
    )


def _split(
    known: Mapping[int, Cells], kinds: Kinds, scale: Scale, rules: Rules
) -> dict[int, Cells]:
    """A small stratum may have more than its share of the cells, as it is the one of interest."""
    roots = {stratum: np.sqrt(cells.n_rows) for stratum, cells in known.items() if len(cells)}
    split = {}
    for stratum, root in roots.items():
        cells = known[stratum]
        share = int(rules.most_cells * root / sum(roots.values()))
        most = min(max(share, len(cells) + _ALWAYS_SPLIT), _GROWTH * max(len(cells), 2))
        cells = compress(cells, 2 * rules.most_cells - _ALWAYS_SPLIT, scale)
        split[stratum] = split_heavy(cells, most, rules.cell_rows, scale, kinds.overlap or 0)
    return split


def _scale(cells: Cells, kinds: Kinds, rules: Rules) -> Scale:
    scale = Scale.of(cells, per_column=rules.fit.scale)
    # Should a constant column begin to vary, that must show, whatever the size of its value.
    is_constant = constant_columns(cells) & (cells.mean[0] != 0)
    spread = np.where(is_constant, _CONSTANT_SPREAD * np.abs(cells.mean[0]), scale.spread)
    spread[list(kinds.whole)] = np.maximum(spread[list(kinds.whole)], _LEAST_WHOLE_SPREAD)
    return Scale(scale.center, spread)


def _rounded(cells: Cells) -> Cells:
    return round_cells(
        Cells(np.maximum(np.floor(cells.count + 0.5), 1), cells.mean, cells.variance)
    )


def _outcome(found: Mapping[int, Cells], kinds: Kinds) -> Outcome:
    strata = np.repeat(list(found), list(map(len, found.values())))
    return Outcome(_rounded(Cells.concatenate(found.values())), strata, kinds)
