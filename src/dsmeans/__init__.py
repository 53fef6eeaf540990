"""One shared clustering across sites, with no K to choose."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dsmeans import notebook

if TYPE_CHECKING:
    from dsmeans.clustering.model import Model
    from dsmeans.estimators import DSMeans, XMeans
    from dsmeans.simulation import simulate

__all__ = ["DSMeans", "Model", "XMeans", "simulate"]

# Imported on first use, so that `dsmeans --help` loads neither Numba nor scikit-learn.
_HOMES = {
    "DSMeans": "dsmeans.estimators",
    "Model": "dsmeans.clustering.model",
    "XMeans": "dsmeans.estimators",
    "simulate": "dsmeans.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dsmeans' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def _notebook_html(model: "Model") -> str:
    from dsmeans.report.fitted import notebook_html

    return notebook_html(model)


notebook.to_html = _notebook_html
