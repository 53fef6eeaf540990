"""XMeans: K-Means that chooses K by BIC or AIC (Pelleg and Moore 2000)."""

from typing import Literal

import numpy as np

from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.logs import Log
from dsmeans.errors import InputError
from dsmeans.estimators.dsmeans import DSMeans


class XMeans(DSMeans):
    """Finds round Gaussian clusters of about one variance, each with a single centre.

    It has the parameters, attributes and methods of `DSMeans`, with two differences. `criterion`
    is "bic" or "aic". `scale` is off by default, since scaling would stretch round clusters.

    Examples
    --------
    >>> import numpy as np
    >>> from dsmeans import XMeans
    >>> rng = np.random.default_rng(0)
    >>> X = np.concatenate([rng.normal(center, 1, (200, 2)) for center in (0, 20, 40)])
    >>> XMeans().fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        max_clusters: int = 256,
        *,
        criterion: Literal["bic", "aic"] = "bic",
        scale: bool = False,
        window: int | None = None,
        chunk_size: int = 10_000,
        random_state: int | np.random.RandomState | None = 0,
        n_clusters: int | None = None,
        log: Log = "auto",
    ) -> None:
        super().__init__(
            max_clusters,
            criterion=criterion,
            scale=scale,
            window=window,
            chunk_size=chunk_size,
            random_state=random_state,
            n_clusters=n_clusters,
            log=log,
        )

    def _fit_options(self) -> FitOptions:
        if self.criterion not in ("bic", "aic"):
            raise InputError(f"criterion must be bic or aic, not {self.criterion!r}")
        return super()._fit_options()
