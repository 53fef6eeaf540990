"""Both ends of an exchange do the same: judge an envelope, pass its message on, wrap the answer."""

import asyncio
import time
from dataclasses import dataclass

from dsmeans.node.config.consortium import Charter
from dsmeans.node.gossip.envelope import MAX_MISSING, Envelope, Refused, hash_charter
from dsmeans.node.gossip.roster import Roster
from dsmeans.node.problems import Problems
from dsmeans.node.site.runner import Runner
from dsmeans.node.storage.store import StorageError
from dsmeans.protocol.wire.format import BadMessage

# Clocks may differ by half an epoch, within these bounds. The lower one allows for a slow network.
MIN_SKEW_SECONDS = 5.0
MAX_SKEW_SECONDS = 300.0
# However large the roster, an idle site sends about this many greetings a second at most.
GREETINGS_PER_SECOND = 4
MIN_GREETING_SECONDS = 1.0
MISSED_GREETINGS = 4  # Then a peer is no longer in contact.
# A peer that cannot be called is given up for lost no sooner than this: its link may just be slow.
MIN_SILENCE_SECONDS = 10.0
WATCH_SECONDS = 0.5

NOT_CALLING = "it only dials out, and its calls are not arriving"


@dataclass
class Contact:
    heard_at: float  # Monotonic.
    model_hash: str | None
    missing: tuple[str, ...]  # As in its last envelope.
    lost: bool = False  # An attempt to reach it has failed since.


class Contacts:
    """Used on the event loop only."""

    def __init__(self, charter: Charter, roster: Roster, runner: Runner, problems: Problems):
        self.roster = roster
        self.runner = runner
        self._charter, self._charter_hash = charter, hash_charter(charter)
        self._problems = problems
        self._max_skew = min(max(charter.epoch_seconds / 2, MIN_SKEW_SECONDS), MAX_SKEW_SECONDS)
        self._contacts: dict[str, Contact] = {}
        self._stamps: dict[str, tuple[int, int]] = {}
        self._awaited_since = dict.fromkeys(roster.peers, time.monotonic())
        self._missing: tuple[str, ...] = ()

    @property
    def greeting_seconds(self) -> float:
        return max(MIN_GREETING_SECONDS, len(self.roster.peers) / GREETINGS_PER_SECOND)

    def set_roster(self, roster: Roster) -> None:
        for peer in set(self.roster.peers) - set(roster.peers):
            self._contacts.pop(peer, None)
            self._stamps.pop(peer, None)
            self._problems.clear(_subject(peer))
        self._awaited_since = {
            p: self._awaited_since.get(p, time.monotonic()) for p in roster.peers
        }
        self.roster = roster

    def wrap(self, peer: str, message: bytes = b"", refusal: str | None = None) -> Envelope:
        state = self.runner.state
        return Envelope(
            clock=time.time(),
            charter_hash=self._charter_hash,
            charter=None if self.in_contact(peer) else self._charter,
            stamp=state.stamp,
            your_stamp=state.peer_stamps.get(peer, 0),
            model_hash=state.model_hash,
            missing=() if peer in self.roster.addresses else self._missing[:MAX_MISSING],
            message=message,
            refusal=refusal,
        )

    async def unwrap(self, peer: str, envelope: Envelope, since: float) -> bytes:
        """Returns the protocol's answer, if any. The envelope left at some time after `since`."""
        self._judge(peer, envelope, since)
        durable, answer = self.runner.durable, None
        try:
            stamps = envelope.stamp, envelope.your_stamp
            if self._stamps.get(peer) != stamps:
                await self.runner.call(durable.compare_stamps, peer, *stamps)
                self._stamps[peer] = stamps
            if envelope.message:
                answer = await self.runner.call(durable.receive, peer, envelope.message)
        except BadMessage as error:
            raise Refused(f"bad message: {error}") from None
        except StorageError:
            raise Refused(f"{self.roster.site} cannot write to its disk") from None
        except Exception as error:  # The step was undone, and no peer may bring a node down.
            self._problems.report(_subject(peer), repr(error), error)
            raise Refused(f"{self.roster.site} failed on a message; see its log") from None
        self._contacts[peer] = Contact(time.monotonic(), envelope.model_hash, envelope.missing)
        self._problems.clear(_subject(peer))
        return answer or b""

    def _judge(self, peer: str, envelope: Envelope, since: float) -> None:
        now, site = time.time(), self.roster.site
        if envelope.charter_hash != self._charter_hash:
            theirs = envelope.charter or self._charter
            differences = self._charter.differences(theirs, f"at {site}", f"at {peer}")
            raise Refused(f"the consortium's files differ: {differences or 'in their terms'}")
        skew = envelope.clock - min(max(envelope.clock, since), now)
        if abs(skew) > self._max_skew:
            raise Refused(
                f"the clock of {peer} is {abs(skew):,.0f} s {'ahead of' if skew > 0 else 'behind'} "
                f"that of {site}; at most {self._max_skew:g} s is allowed"
            )
        if envelope.refusal is not None:
            raise Refused(f"it refused the call: {envelope.refusal}")
        if envelope.stamp > 1000 * (now + self._max_skew + MAX_SKEW_SECONDS):
            raise Refused("bad message: its stamp is from the future")

    def fail(self, peer: str, reason: str) -> None:
        if peer in self._contacts:
            self._contacts[peer].lost = True
        if peer in self.roster.certificates:
            self._problems.report(_subject(peer), reason)

    async def watch_callers(self) -> None:
        """Report peers that only dial out and have gone silent. No call to them can fail."""
        while True:
            callers = [peer for peer in self.roster.peers if peer not in self.roster.addresses]
            missing = self._missing_among(callers)
            self._missing = tuple(sorted(missing))
            for peer in callers:
                if self.problem(peer) in (None, NOT_CALLING):  # Any other problem says more.
                    self._problems.update(_subject(peer), NOT_CALLING if peer in missing else None)
            await asyncio.sleep(WATCH_SECONDS)

    def _missing_among(self, callers: list[str]) -> set[str]:
        if self.roster.site not in self.roster.addresses:
            # They cannot call here either, so the sites that both call are the witnesses.
            reports = [set(c.missing) for p, c in self._contacts.items() if self.in_contact(p)]
            return set(callers).intersection(*reports) if reports else set()
        patience = max(MIN_SILENCE_SECONDS, MISSED_GREETINGS * self.greeting_seconds)
        heard_at = self._awaited_since | {p: c.heard_at for p, c in self._contacts.items()}
        return {peer for peer in callers if time.monotonic() - heard_at[peer] > patience}

    def is_lost(self, peer: str) -> bool:
        """Whether contact has failed, as opposed to never being direct."""
        return not self.in_contact(peer) and self.problem(peer) is not None

    def problem(self, peer: str) -> str | None:
        return self._problems.get(_subject(peer))

    def seconds_since(self, peer: str) -> float | None:
        contact = self._contacts.get(peer)
        return None if contact is None else time.monotonic() - contact.heard_at

    def in_contact(self, peer: str) -> bool:
        silence = self.seconds_since(peer)
        if silence is None or self._contacts[peer].lost:
            return False
        return silence < MISSED_GREETINGS * self.greeting_seconds

    def agrees(self, peer: str) -> bool | None:
        if not self.in_contact(peer):
            return None
        return self._contacts[peer].model_hash == self.runner.state.model_hash


def _subject(peer: str) -> str:
    return f"site {peer}"
