"""The passes of `sums` among sites that never meet: one file from each site for each pass.

The contributors are fixed in advance, so each can be a tallier and give its share with its sums.
The site that answers last opens the pass, asks the next question and answers it in the same visit.
If none knows that it was last, the first by name opens. So each question and the model have one
author, and machines that round differently cannot disagree.
"""

import hashlib
import math

import msgspec

from dsmeans.errors import InputError
from dsmeans.protocol.sums import masks
from dsmeans.protocol.sums.passes.centres import Centres
from dsmeans.protocol.sums.passes.question import Outcome, Rules, Totals
from dsmeans.study.messages import Answer, Ask, Plan, Question
from dsmeans.study.own_table import OwnTable
from dsmeans.study.sealing import Seal

# Each pass costs every site a turn. A second pass to settle the centres, as nodes make, gives no
# better clusters on fixed tables, while with none they are worse.
_SETTLING_PASSES = 1
# For some hundreds of rows: two passes that survey them, and four on centres.
USUAL_PASSES = 6


class Pass:
    def __init__(self, plan: Plan, ask: Ask, answers: list[tuple[str, Answer]]):
        """`answers` are by author, and may be to any pass."""
        self.ask, self._terms = ask, plan.charter.terms()
        self.name = hashlib.sha256(msgspec.msgpack.encode((plan, ask))).digest()
        self._answers = {site: answer for site, answer in answers if answer.name == self.name}

    @property
    def unanswered(self) -> list[str]:
        return [site for site in self.ask.contributors if site not in self._answers]

    @property
    def awaited(self) -> list[str]:
        """The sites that have yet to answer, or else the one that is to open the pass."""
        sites = self.ask.contributors
        return self.unanswered or [max(sites, key=lambda site: self._answers[site].is_last)]

    @property
    def n_expected(self) -> int:
        """How many passes the study will have had in the end, roughly."""
        number, question = self.ask.number, self.ask.question
        if not isinstance(question, Centres):
            return max(number, 2) + USUAL_PASSES - 2
        cells, rules = question.layers[0].frames.expected, self._rules([])
        # Cells multiply about fourfold in a pass, until half as many again would be too many.
        room = min(cells.n_rows / rules.cell_rows, rules.most_cells) / (1.5 * len(cells))
        n_growing = math.ceil(math.log(max(room, 1), 4)) if question.n_planned > 0 else 0
        return number + min(max(question.n_planned, 0) + n_growing, question.n_allowed)

    def answer(self, table: OwnTable, seal: Seal) -> Answer:
        site, keys, talliers = seal.site, seal.keys, self.ask.contributors
        question = self.ask.question
        sums = question.sums({0: table.pieces})
        # The same sums get the same noise, so answering again tells nothing more.
        entropy = seal.entropy("noise", self.name + sums.tobytes() + table.floor.to_bytes(8))
        salts, noise_rows = dict.fromkeys(talliers, b""), self._noise_rows(table.floor)
        vector = masks.less(
            masks.masked(sums, keys, site, talliers, self.name, b""),
            masks.share(question.noise, noise_rows, entropy, keys, site, salts, self.name),
        )
        return Answer(self.ask.number, self.name, vector, table.floor, self.unanswered == [site])

    def open(self) -> Question | Outcome:
        question, answers = self.ask.question, [self._answers[s] for s in self.ask.contributors]
        for answer in answers:
            masks.check_length(answer.vector, len(question.noise))
        total = masks.add(answer.vector for answer in answers)
        sums = masks.opened(total, [bytes(len(total))])
        if sums is None:
            raise InputError(
                f"the masks of pass {self.ask.number} do not cancel; "
                "all sites must run the same version of dsmeans"
            )
        rules = self._rules([answer.floor for answer in answers])
        if Totals.read(sums, rules)[0].n_rows < rules.floor:
            return Outcome.empty(rules.n_columns)
        step = question.follow(sums, rules)
        if isinstance(step, Centres):
            step.n_planned = min(step.n_planned, _SETTLING_PASSES)
        return step

    def _rules(self, floors: list[int]) -> Rules:
        terms, noise_rows = self._terms, math.fsum(map(self._noise_rows, floors))
        floor = max([terms.min_rows, *floors])
        return Rules(len(terms.columns), floor, terms.fit, noise_rows, terms.by_entity)

    def _noise_rows(self, floor: int) -> float:
        """A site with a higher floor of its own adds the difference itself."""
        least = self._terms.min_rows
        return masks.noise_of_each(least, len(self.ask.contributors)) + max(floor - least, 0)
