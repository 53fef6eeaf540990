"""What a simulation measured."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from dsmeans.clustering.model import Model
from dsmeans.clustering.model.lineage import Event
from dsmeans.protocol.site import Site
from dsmeans.simulation.timeline import Timeline


class Epoch(NamedTuple):
    """The consortium at the end of the rounds that follow one chunk."""

    epoch: int
    # Until the last live site held its final model of this epoch. None if there was nothing to fit.
    rounds: int | None
    agreed: bool
    # The model that most sites hold, and the events that lead to it from the last epoch's.
    model: Model | None
    events: tuple[Event, ...]
    # In a quiet spell: the clusters that are kept as they were, and the epochs since the newest
    # rows of the model.
    kept_ids: tuple[int, ...] = ()
    model_age: int = 0


@dataclass(frozen=True)
class Result:
    """The first four figures are means over live sites, each with its own model on all the window.

    Scores are None without a truth.
    """

    n_clusters: float
    f_score: float | None
    ari: float | None
    wcss: float
    # The F-score of giving each row to the nearest true mean: about the best that can be had.
    true_means_f_score: float | None
    rounds_per_epoch: float
    bytes_per_site_epoch: float
    busiest_site_bytes_per_epoch: float
    distance_calls: int
    agreed: bool
    smallest_cell_sent: int
    rows: int
    # Still waiting to be released, or expired while waiting.
    rows_withheld: int
    # The share of the window's rows that is behind the model, by its own count where rows count.
    coverage: float

    # The model that most sites hold.
    model: Model = field(repr=False)
    sites: list[Site] = field(repr=False)
    history: list[Epoch] = field(repr=False)
    # The sites with rows in that model, where the protocol tells.
    contributors: list[str] = field(repr=False, default_factory=list)
    # Reasons to doubt the model, in sentences.
    doubts: list[str] = field(repr=False, default_factory=list)
    # With a table: the fit of the window's rows on one machine, and how well the labels match it.
    pooled_n_clusters: int | None = None
    ari_to_pooled: float | None = None
    # Where rows came with their owners: each site's name, and whose rows it has.
    owners: dict[str, str] = field(repr=False, default_factory=dict)
    # Where rows came with their times.
    timeline: Timeline | None = field(repr=False, default=None)

    def summary(self) -> dict[str, Any]:
        """The figures alone, fit for JSON."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
