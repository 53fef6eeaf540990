"""The model: clusters with lasting ids, and what is needed to label a row."""

from dsmeans.clustering.model.model import Model

__all__ = ["Model"]
