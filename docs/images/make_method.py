"""Draw method.svg from the real steps: python docs/images/make_method.py"""

import colorsys
from pathlib import Path

import numpy as np
from sklearn.datasets import make_moons

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.estimate import pieces_of
from dsmeans.clustering.find_k.merging import merge_pieces
from dsmeans.clustering.find_k.rule import fitted_rule
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, measured

SIDE, TOP = 220, 28


def panel(at, title, rows, labels, lines=(), marks=()):
    def xy(point):
        x, y = (point - LOW) / (HIGH - LOW).max() * (SIDE - 20) + 10
        return f"{x + at * SIDE:.0f} {TOP + SIDE - y:.0f}"

    yield f'<text x="{(at + 0.5) * SIDE}" y="20">{title}</text>'
    for rank, label in enumerate(np.unique(labels)):
        color = bytes(int(255 * c) for c in colorsys.hls_to_rgb((0.6 + 0.382 * rank) % 1, 0.5, 0.6))
        dots = "".join(f"M{xy(row)}h0" for row in rows[labels == label])
        yield f'<path d="{dots}" stroke="#{color.hex() if label >= 0 else "999"}"/>'
    joined = "".join(f"M{xy(a)}L{xy(b)}" for a, b in lines)
    yield f'<path d="{joined}" stroke="#222" stroke-width="0.6"/>'
    dots = "".join(f"M{xy(mark)}h0" for mark in marks)
    yield f'<path d="{dots}" stroke="#111" stroke-width="7"/>'


rng = np.random.default_rng(0)
ROWS = np.vstack(
    [
        make_moons(400, noise=0.06, random_state=0)[0],
        rng.normal((-0.3, 2), 0.17, (130, 2)),
        rng.normal((1.2, 1.8), (0.35, 0.14), (130, 2)),
    ]
)
LOW, HIGH = ROWS.min(axis=0), ROWS.max(axis=0)
cells, frame = measured(Cells.from_rows(ROWS), FitOptions())
pieces, fit = pieces_of(cells, frame), fit_rows(ROWS)
merged = merge_pieces(pieces, fitted_rule().judge(pieces))
middles = cells.merge(pieces.piece).mean
parts = [
    *panel(0, "X-Means", cells.mean, pieces.component[pieces.piece]),
    *panel(1, "Pieces, and where they touch", cells.mean, pieces.piece, middles[pieces.ends]),
    *panel(2, "Merges", cells.mean, merged.cluster[pieces.piece], middles[merged.within.pairs]),
    *panel(3, "Prototypes", ROWS, fit.labels, marks=fit.model.prototypes.mean),
]
Path(__file__).with_name("method.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {4 * SIDE} {SIDE + TOP}" '
    'font-family="sans-serif" font-size="14" text-anchor="middle" stroke-width="3.5" '
    'stroke-linecap="round">\n<rect width="100%" height="100%" fill="#fff"/>\n'
    + "\n".join(parts)
    + "\n</svg>\n"
)
