"""Models of known clusters, so that no test of the page depends on the search for K."""

import re

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import transform
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.from_cells import model_from_labels

MARKUP = '<script>alert(1)</script><img src="x.png"><a href="x.html">&amp;%{x}'


def known(rows, labels, columns=None):
    cells = Cells.from_rows(transform(np.asarray(rows, float), columns or ()))
    return model_from_labels(cells, np.asarray(labels), Scale.of(cells), columns=columns), cells


def blobs(k, d, rows_each=40, space=100, columns=None):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(k), rows_each)
    rows = rng.uniform(0, space, (k, d))[labels] + rng.normal(size=(len(labels), d))
    return known(rows, labels, columns)


def words(html):
    """The text of a page, without a browser."""
    return " ".join(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", html, flags=re.S).split())
