"""Drives a source as the pump does, and remembers what would have been committed."""

from functools import partial

from dsmeans.node.config.consortium import Charter
from dsmeans.node.sources.lines import RowFormat, TableParser
from dsmeans.tables.options import ReadOptions

PARSER = partial(TableParser, RowFormat(Charter(columns=("n", "half")), ReadOptions()))
HEADER = "half,n\n"  # Not the consortium's order, so a forgotten header shows.


def lines(*numbers):
    return "".join(f"{n / 2},{n}\n" for n in numbers)


class Reading:
    def __init__(self, source, position=None):
        self.source, self.position = source, position
        self.numbers, self.gaps, self.skipped, self.notes = [], [], 0, ""
        self.steps = source.steps(position)

    def restart(self):
        self.steps.close()
        self.steps = self.source.steps(self.position)

    def drain(self):
        """Read until the source is idle, and return every number so far."""
        while (step := next(self.steps)) is not None:
            if step.rows is not None:
                self.numbers += [row[0] for row in step.rows.values.tolist()]
                self.notes += step.rows.skipped_note
                self.skipped += step.rows.skipped
            self.position = self.position if step.position is None else step.position
            self.gaps += filter(None, [step.gap])
        return self.numbers
