"""How the clusters changed, as this site saw it: one snapshot for each epoch."""

from dsmeans.node.view import Snapshot
from dsmeans.protocol.events import ModelChanged

History = tuple[Snapshot, ...]


def extended(history: History, changed: ModelChanged, now: float, keep_epochs: int) -> History:
    """A model that is no newer than the last replaces its sizes, and adds to its events."""
    epoch, events, events_before = changed.epoch, changed.events, 0
    if history and (last := history[-1]).epoch >= epoch:
        epoch, events, events_before = last.epoch, last.events + events, last.events_before
    elif history:
        events_before = last.events_before + len(last.events)
    sizes = {int(cluster.id): float(cluster.size) for cluster in changed.model.clusters.values()}
    kept = (snapshot for snapshot in history if epoch - keep_epochs < snapshot.epoch < epoch)
    return (*kept, Snapshot(epoch, now, sizes, events, events_before))
