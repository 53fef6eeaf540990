"""A finished study: its model, and what a site should know about it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.apart import columns_apart, other_units
from dsmeans.protocol.sums.own_part import own_and_others
from dsmeans.protocol.wire.cells import unpack_cells
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.study.site import StudySite
from dsmeans.words import counted


@dataclass(frozen=True)
class Ending:
    site: StudySite
    model: Model
    cells: Cells
    # For people to compare between sites.
    model_hash: str

    @classmethod
    def of(cls, site: StudySite) -> Self:
        result = site.result
        assert result is not None
        if not result.model:
            raise InputError(
                f"the study {site.plan.name!r} ended with no model: too few of the sites' rows are "
                f"alike to fill a cell of min_rows={site.plan.charter.min_rows}"
            )
        try:
            model, cells = Model.from_bytes(result.model), unpack_cells(result.cells)
        except (InputError, BadMessage) as error:
            raise InputError(f"{site.folder.model}: {error}; delete it and run again") from None
        return cls(site, model, cells, hashlib.sha256(result.model).hexdigest()[:12])

    @property
    def left_out(self) -> list[str]:
        return [m for m in self.site.plan.members if m not in self.model.contributors]

    def facts(self) -> dict[str, object]:
        return {
            "study": self.site.plan.name,
            "done": True,
            "model_hash": self.model_hash,
            "contributors": self.model.contributors,
            "left_out": self.left_out,
            "rows_of_all_sites": self.model.n_rows,
        }

    def lines(self) -> Iterator[str]:
        site, model = self.site, self.model
        without = f", without {', '.join(self.left_out)}" if self.left_out else ""
        if site.name in model.contributors:
            if parts := own_and_others(site.table.pieces, self.cells):
                for column in columns_apart(*parts):
                    yield f"Warning: {other_units(model.columns[column].name)}."
            if site.plan.charter.protocol == "digest" and (
                n_withheld := site.table.n_rows - site.table.released[1]
            ):
                yield f"This site withheld {counted(n_withheld, 'row')}, which filled no cell."
        if dropped := [member for member in site.course.absent if member in model.contributors]:
            yield (
                f"Warning: this model holds {', '.join(dropped)}, whom another site chose to go "
                "on without. Compare that site's model with this one."
            )
        yield (
            f"The study is done. Model {self.model_hash} describes about "
            f"{counted(model.n_rows, 'row')} of {', '.join(model.contributors)}{without}."
        )
