"""The course of a study at one site: from the messages that it holds to the next that it writes.

There is no I/O here, and no state but those messages.
"""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import fit_cells
from dsmeans.clustering.gaps import completed, has_gaps
from dsmeans.errors import InputError
from dsmeans.protocol.sums.passes.question import Outcome, most_cells
from dsmeans.protocol.sums.passes.survey import Magnitudes
from dsmeans.protocol.sums.stock import MAX_PASSES
from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.protocol.wire.rounding import round_cells
from dsmeans.study.messages import (
    Answer,
    Ask,
    Body,
    OwnCells,
    Plan,
    Receipt,
    Result,
    Sites,
    Without,
)
from dsmeans.study.own_table import OwnTable
from dsmeans.study.passes import Pass
from dsmeans.study.sealing import Seal

B = TypeVar("B", bound=Body)


class Standing(NamedTuple):
    """How far along an unfinished study is."""

    awaited: list[str]
    # The members that some site goes on without, each with the sites that chose so.
    absent: dict[str, list[str]]
    # Those of them that this site has yet to agree to. Until it does, it sends nothing.
    unagreed: list[str]
    # Under `sums`: the pass under way, and about how many there will be.
    number: int | None = None
    n_expected: int | None = None


class Course:
    def __init__(self, plan: Plan, table: OwnTable, seal: Seal):
        self._plan, self._table, self._seal, self._site = plan, table, seal, seal.site
        self._terms, self._is_pooled = plan.charter.terms(), plan.charter.protocol == "sums"
        self._held: list[tuple[str, Body]] = []

    def take(self, author: str, body: Body) -> None:
        """Raises BadMessage, having taken nothing, if it does not fit the study."""
        n_columns = len(self._terms.columns)
        match body:
            case Ask():
                body.question.check(n_columns, most_cells(self._terms.fit))
                if author not in body.contributors:
                    raise BadMessage(f"{author} asks a question of a pass that it is not in")
            case OwnCells(cells=data) | Result(cells=data) if data:
                if unpack_cells(data).n_columns != n_columns:
                    raise BadMessage("its cells do not fit the columns")
            case Without() if not set(body.absent) <= set(self._plan.members) - {author}:
                raise BadMessage("it leaves out a site that is no other member")
        self._held.append((author, body))

    def next_body(self) -> Body | None:
        """What this site is to write now, if anything."""
        if self._site not in self.contributors or self._unagreed or self._shared_result:
            return None
        if not self._is_pooled:
            return None if self._site in dict(self._of(OwnCells)) else self.first_body()
        pass_ = self._pass
        if self._site in pass_.unanswered:
            if sum(author == self._site for author, _ in self._of(Answer)) >= MAX_PASSES:
                raise InputError(f"this site has answered {MAX_PASSES} passes, which is the limit")
            return pass_.answer(self._table, self._seal)
        if pass_.awaited != [self._site]:
            return None
        step = pass_.open()
        if isinstance(step, Outcome):
            return self._fitted(step.cells)
        return Ask(self.contributors, pass_.ask.number + 1, step)

    def first_body(self) -> Body:
        """What this site sends before it has heard from any other."""
        if self._is_pooled:
            return Pass(self._plan, self._first_ask, []).answer(self._table, self._seal)
        cells = self._table.released[0]
        return OwnCells(pack_cells(cells) if len(cells) else b"", tuple(self._table.lacking))

    def leaving_out(self, absent: set[str]) -> Without | None:
        """The choice to go on without these members, unless it is made already or comes late."""
        if strangers := absent - (set(self._plan.members) - {self._site}):
            raise InputError(f"--without names {min(strangers)!r}, which is no other member")
        if absent <= self._chosen or self._shared_result:
            return None
        if len(self._plan.members) - len(absent | self._chosen) < 2:
            raise InputError("that would leave this site alone; `dsmeans fit` clusters one table")
        return Without(tuple(sorted(absent | self._chosen)))

    def result(self) -> Result | None:
        if self._is_pooled or self.standing().awaited or self._unagreed or not self.contributors:
            return self._shared_result
        released = dict(self._of(OwnCells))
        cells = [_with_gaps(released[site]) for site in self.contributors if released[site].cells]
        return self._fitted(Cells.concatenate([Cells.empty(len(self._terms.columns)), *cells]))

    def standing(self) -> Standing:
        if self._is_pooled and self.contributors:
            pass_ = self._pass
            awaited = [site for site in pass_.awaited if site != self._site]
            return Standing(
                awaited, self.absent, self._unagreed, pass_.ask.number, pass_.n_expected
            )
        released = {self._site, *dict(self._of(OwnCells))}
        awaited = [site for site in self.contributors if site not in released]
        return Standing(awaited, self.absent, self._unagreed)

    def receipts(self) -> set[str]:
        return set(dict(self._of(Receipt)))

    @property
    def contributors(self) -> Sites:
        absent = self.absent
        return tuple(member for member in self._plan.members if member not in absent)

    @property
    def absent(self) -> dict[str, list[str]]:
        """The choices of a member that this site has left out no longer count here."""
        choosers: dict[str, set[str]] = {}
        for author, without in self._of(Without):
            for member in () if author in self._chosen else without.absent:
                choosers.setdefault(member, set()).add(author)
        return {member: sorted(sites) for member, sites in sorted(choosers.items())}

    @property
    def _chosen(self) -> set[str]:
        return {m for author, w in self._of(Without) if author == self._site for m in w.absent}

    @property
    def _unagreed(self) -> list[str]:
        """With fewer sites, sums hide less. So no site's choice binds another."""
        return [] if self._site in self.absent else sorted(self.absent.keys() - self._chosen)

    @property
    def _shared_result(self) -> Result | None:
        """Its author answers no more, so no other result can come of a pass that counts on it."""
        results = dict(self._of(Result))
        return next((results[site] for site in self.contributors if site in results), None)

    @property
    def _first_ask(self) -> Ask:
        return Ask(self.contributors, 1, Magnitudes(len(self._terms.columns)))

    @property
    def _pass(self) -> Pass:
        """The latest. With other contributors, the passes begin again."""
        first = self._first_ask
        asks = [ask for _, ask in self._of(Ask) if ask.contributors == first.contributors]
        return Pass(self._plan, max([first, *asks], key=lambda ask: ask.number), self._of(Answer))

    def _fitted(self, cells: Cells) -> Result:
        if not len(cells):
            return Result(b"", b"")
        model = fit_cells(cells, self._terms.fit, columns=self._terms.columns)
        cells = round_cells(completed(cells)) if has_gaps(cells.mean) else cells
        return Result(replace(model, contributors=self.contributors).to_bytes(), pack_cells(cells))

    def _of(self, kind: type[B]) -> list[tuple[str, B]]:
        return [(author, body) for author, body in self._held if isinstance(body, kind)]


def _with_gaps(released: OwnCells) -> Cells:
    cells = unpack_cells(released.cells)
    is_lacking = np.isin(np.arange(cells.n_columns), released.lacking)
    return Cells(cells.count, np.where(is_lacking, np.nan, cells.mean), cells.variance)
