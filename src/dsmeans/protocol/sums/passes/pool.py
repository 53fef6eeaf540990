"""A pool: the passes that make cells of some sites' rows.

    question = Magnitudes(n_columns)         or `resumed_centres`, given earlier cells
    question.sums(rows)                      at each site; these add up
    question.noise                           what one unknown row adds to each sum
    question.follow(noisy_total, rules)      the next question, or the outcome

No step draws a random number, so whoever has the opened sums can work out what follows.
"""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.protocol.release.noise import draw_noise
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums.masks import noise_of_each
from dsmeans.protocol.sums.passes.centres import Centres
from dsmeans.protocol.sums.passes.question import Outcome, Rules
from dsmeans.protocol.sums.passes.survey import Magnitudes, Ranges

# All of them must collude to read a site's sums, and all must stay up for the length of a pass.
TALLIERS = 3


def shared_cells(
    rows: np.ndarray,
    min_rows: int,
    rng: np.random.Generator,
    *,
    fit: FitOptions | None = None,
    n_talliers: int = TALLIERS,
) -> Cells:
    """The cells that a consortium gets from (n, d) rows, however they are spread over its sites."""
    strata = {0: Pieces(Cells.from_rows(rows))}
    noise_rows = n_talliers * noise_of_each(min_rows, n_talliers)
    rules = Rules(rows.shape[1], min_rows, fit or FitOptions(), noise_rows)
    step: Magnitudes | Ranges | Centres | Outcome = Magnitudes(rules.n_columns)
    while not isinstance(step, Outcome):
        step = step.follow(step.sums(strata) + draw_noise(step.noise, noise_rows, rng.bytes), rules)
    return step.cells
