"""The editions that one site holds in turn, and what each change means for the ids."""

from dsmeans.clustering.model import Model
from dsmeans.clustering.model.lineage import Event, renames
from dsmeans.protocol.agreement.edition import Edition
from dsmeans.protocol.agreement.messages import Standing


class Succession:
    def __init__(self) -> None:
        self.current: Edition | None = None
        # The last edition held of an epoch before the current edition's.
        self.previous: Edition | None = None
        # As in `Standing`. They spread like any maximum, so after a partition new ids start above
        # those of both sides.
        self.ids_before = 0
        self.ids_now = 0

    def slide(self) -> None:
        self.ids_before = self.ids_now

    def lags(self, newest: int) -> bool:
        return self.current is None or self.current.stamp.epoch < newest

    def hear(self, peer: Standing, newest: int) -> bool:
        """Note the ids that a peer knows to be taken, and tell whether that is news."""
        before = peer.ids_now if peer.newest.epoch < newest else peer.ids_before
        if before <= self.ids_before and peer.ids_now <= self.ids_now:
            return False
        self.ids_before = max(self.ids_before, before)
        self.ids_now = max(self.ids_now, peer.ids_now, before)
        return True

    def base(self, epoch: int) -> Edition | None:
        """The edition that a refit for `epoch` takes its ids from.

        That is the last epoch's final one, so a cluster that an interim model missed keeps its id.
        But once an interim model has given out new ids, those must keep their meaning.
        """
        current, previous = self.current, self.previous
        if current is None or current.stamp.epoch < epoch or previous is None:
            return current
        is_parent = current.provenance.parent == previous.stamp.fingerprint
        has_new_ids = not current.model.clusters.keys() <= previous.model.clusters.keys()
        return previous if is_parent and not has_new_ids else current

    def advance(self, new: Edition, newest: int) -> tuple[Event, ...]:
        """Hold a new edition, and give the events that lead to it from the one held."""
        old, self.current = self.current, new
        self.ids_now = max(self.ids_now, new.model.next_id)
        if new.stamp.epoch < newest:
            self.ids_before = max(self.ids_before, new.model.next_id)
        if old is not None and old.stamp.epoch < new.stamp.epoch:
            self.previous = old
        if old is not None and new.provenance.parent == old.stamp.fingerprint:
            return new.model.events
        return events_between(old.model if old else None, new.model)


def events_between(old: Model | None, new: Model) -> tuple[Event, ...]:
    """Events for a site that may not have held the new model's parent.

    It held an interim model, or was down, or lost to another lineage. It keeps those of the
    model's own events that are news to it, and whatever is left unexplained is born or dies.
    """
    after = set(new.clusters)
    if old is None:
        return tuple(Event("born", id_, ()) for id_ in sorted(after))
    before = set(old.clusters)
    events = list(renames(old, new))
    renamed_from, renamed_to = {e.others[0] for e in events}, {e.id for e in events}
    kept = (before & after) - renamed_from - renamed_to
    gone, come = before - kept - renamed_from, after - kept - renamed_to
    for event in new.events:
        changed = gone if event.kind == "merged" else come
        if event.kind in ("split", "merged") and event.id in kept and changed >= set(event.others):
            changed -= set(event.others)
            events.append(event)
    died = (Event("died", id_, ()) for id_ in sorted(gone))
    return (*died, *events, *(Event("born", id_, ()) for id_ in sorted(come)))
