"""One shared clustering across sites, with no K to choose."""

from typing import TYPE_CHECKING

from dsmeans import notebook
from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.clustering.model import Model
    from dsmeans.estimators import DSMeans, XMeans
    from dsmeans.simulation import simulate

__all__ = ["DSMeans", "Model", "XMeans", "simulate"]

__getattr__ = on_first_use(
    __name__,
    {
        "DSMeans": "estimators",
        "Model": "clustering.model",
        "XMeans": "estimators",
        "simulate": "simulation",
    },
)


def _notebook_html(model: "Model") -> str:
    from dsmeans.report.fitted import notebook_html

    return notebook_html(model)


notebook.to_html = _notebook_html
