"""A pool of two, for sites that are so seldom up together that larger pools outlast their rows.

Such sites are *stranded*. When two meet, one asks and the other answers, pass after pass in one
conversation. Both are talliers, so each adds all the noise that its own rows need. If the talk
breaks off, the asker goes on from the same question with the next that it meets.
"""

import math

from dsmeans.protocol.release.noise import draw_noise
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.books import Opened
from dsmeans.protocol.sums.course import Course, Host
from dsmeans.protocol.sums.messages import (
    SALT_BYTES,
    Key,
    PairAnswer,
    PairQuestion,
    Pass,
    Request,
    read_pass,
    sign_request,
)
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.protocol.wire.roster import Roster, pack_members


class Pair:
    """One site's side of it, for as long as the site is stranded."""

    def __init__(self, host: Host, roster: Roster):
        assert host.setup.keys is not None
        self._host, self._setup, self._keys = host, host.setup, host.setup.keys
        self._roster = roster
        self._course: Course | None = None
        self._n_asked = 0
        # The pass whose answer is due, and the name of the last that this site answered.
        self._asked: Pass | None = None
        self._answered = b""
        # Giving the same rows to two pools at once would waste one of them.
        self._partner, self._met_at = "", -math.inf

    def ask(self, peer: str, now: float) -> PairQuestion | None:
        if not self._is_free(now):
            return None
        first = RowCount(by_lateness=self._setup.terms.by_time)
        self._course = self._course or Course(self._host, first, [])
        return self._ask(self._course, peer, now)

    def answer(self, peer: str, question: PairQuestion, now: float) -> PairAnswer | None:
        setup, pass_ = self._setup, read_pass(question.request, self._setup.terms)
        if list(pass_.request.talliers) != [peer, setup.name]:
            raise BadMessage("a question for a pair names other sites")
        if pass_.name == self._answered or not (peer == self._partner or self._is_free(now)):
            return None
        self._partner, self._met_at, self._asked, self._answered = peer, now, None, pass_.name
        floor, salt = max(question.floor, setup.floor), setup.entropy(SALT_BYTES)
        epochs, sums = self._host.give(pass_)
        noise_rows = masks.noise_of_each(floor, 2)
        sums += draw_noise(pass_.request.question.noise, noise_rows, setup.entropy)
        vector = masks.masked(sums, self._keys, setup.name, [peer], pass_.name, salt)
        return PairAnswer(pass_.name, floor, epochs, salt, vector)

    def follow(self, peer: str, answer: PairAnswer, now: float) -> PairQuestion | None:
        """Take an answer, and give the next question if there is one."""
        pass_, course = self._asked, self._course
        if not (pass_ and course and (peer, answer.name) == (self._partner, pass_.name)):
            return None
        opened, self._asked = self._open(pass_, peer, answer), None
        if opened is None:
            return None
        if course.follow(opened):
            return self._ask(course, peer, now)
        self._course = None
        return None

    def _is_free(self, now: float) -> bool:
        return abs(now - self._met_at) >= self._setup.pace.round_seconds

    def _ask(self, course: Course, peer: str, now: float) -> PairQuestion:
        setup, self._n_asked = self._setup, self._n_asked + 1
        key = Key(0, 0, self._roster.index[setup.name], course.token, self._n_asked)
        talliers, epoch = dict.fromkeys((setup.name, peer), b""), self._host.books.newest
        request = Request(key, epoch, talliers, [], course.question, course.spans)
        # It is never relayed, so it needs no signature.
        self._asked = read_pass(sign_request(request, None), setup.terms)
        self._partner, self._met_at = peer, now
        return PairQuestion(self._asked.data, setup.floor)

    def _open(self, pass_: Pass, peer: str, answer: PairAnswer) -> Opened | None:
        setup, request, index = self._setup, pass_.request, self._roster.index
        noise, noise_rows = request.question.noise, masks.noise_of_each(answer.floor, 2)
        masks.check_length(answer.vector, len(noise))
        if answer.floor < setup.floor or any(e > request.epoch for e in answer.epochs):
            raise BadMessage("sums are under the floor, or claim later rows than were asked for")
        share = masks.share(
            noise,
            noise_rows,
            setup.entropy,
            self._keys,
            setup.name,
            {peer: answer.salt},
            pass_.name,
        )
        theirs = masks.opened(answer.vector, [share])
        covered = dict.fromkeys(answer.epochs, 1 << index[peer])
        # The peer may not have heard that a digest holds its rows.
        if theirs is None or self._host.books.coverage.overlaps(covered):
            return None
        epochs, own = self._host.give(pass_)
        covered |= {epoch: covered.get(epoch, 0) | 1 << index[setup.name] for epoch in epochs}
        packed = {epoch: pack_members(members) for epoch, members in sorted(covered.items())}
        return Opened(request, theirs + own, pass_.rules(setup.terms, answer.floor), packed)
