"""When to refit: not for each digest, and never waiting for ever."""

from dsmeans.protocol.setup import Pace


class RefitTimer:
    def __init__(self, pace: Pace):
        self._pace = pace
        # Since the digests last changed: rounds, and messages from peers that hold the same ones.
        self._quiet_rounds = 0
        self._matches = 0
        self._peer_has_fitted = False
        # Since the model fell behind the digests.
        self._stale_rounds = 0
        self._last_complete_epoch: int | None = None

    def note_news(self) -> None:
        self._quiet_rounds = self._matches = 0
        self._peer_has_fitted = False

    def count_round(self, is_stale: bool) -> None:
        self._quiet_rounds += 1
        self._stale_rounds = self._stale_rounds + 1 if is_stale else 0

    def count_match(self, peer_has_fitted: bool) -> None:
        self._matches += 1
        self._peer_has_fitted |= peer_has_fitted

    @property
    def is_calm(self) -> bool:
        return self._quiet_rounds > self._pace.quiet_rounds

    def is_due(self, epoch: int, is_complete: bool, has_peers: bool) -> bool:
        """Whether to refit now. After a True, the wait for the next refit begins.

        Silence alone is not quiet, as it is also what lost messages sound like: some peers must
        have shown the same digests.
        """
        all_have_come = is_complete and epoch != self._last_complete_epoch
        is_quiet = self.is_calm and (self._matches >= self._pace.contacts or not has_peers)
        is_late = self._stale_rounds > self._pace.patience_rounds
        if not (all_have_come or is_quiet or is_late or self._peer_has_fitted):
            return False
        self._stale_rounds = 0
        if is_complete:
            self._last_complete_epoch = epoch
        return True
