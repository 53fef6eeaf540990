"""What would leave a site, and what others could learn from it, for a reader who is no engineer."""

from collections.abc import Iterator

from dsmeans.protocol.release.noise import count_deviation
from dsmeans.protocol.sums.stock import MAX_PASSES
from dsmeans.study.passes import USUAL_PASSES
from dsmeans.study.sealing import file_id
from dsmeans.study.site import StudySite
from dsmeans.words import counted

Section = tuple[str, list[str]]


def preview(site: StudySite) -> list[Section]:
    """Headings, each with its paragraphs."""
    is_pooled = site.plan.charter.protocol == "sums"
    return [
        ("The study", list(_study(site))),
        ("What leaves this site", list(_sums(site) if is_pooled else _cells(site))),
        ("What the other members can learn", list(_lessons(site, is_pooled))),
        ("What stays here", list(_kept(site))),
    ]


def _study(site: StudySite) -> Iterator[str]:
    charter, others = site.plan.charter, _others(site)
    yield (
        f"{site.name} gives {counted(site.table.n_rows, 'row')} to the study {site.plan.name!r}, "
        f"in these columns and no others: {', '.join(charter.columns)}."
    )
    readers = [member for member in site.plan.members if member != site.name]
    yield (
        f"All that is sent is encrypted, and can be read by {', '.join(readers) or 'no one else'}. "
        "Anyone else who sees a file learns the members' names and its size."
    )
    if others != readers:
        yield f"Of those, only {', '.join(others)} still give rows."
    if n_sent := len(site.own_files):
        yield f"The study has begun, and this site has made {counted(n_sent, 'file')} for it."


def _sums(site: StudySite) -> Iterator[str]:
    yield (
        f"Counts and sums over all of its rows, in about {USUAL_PASSES} passes and never more than "
        f"{MAX_PASSES}. The first passes count the values of each column by their size. The later "
        "ones take points that all sites share, and add up the rows nearest to each: their "
        "number, their values and the squares of those. Each pass depends on the last one's "
        "totals, so its numbers cannot be shown in advance."
    )
    yield (
        "Every number is masked: on its own it is random, also to the other members. The masks "
        "cancel only in the total of all sites, which carries noise."
    )


def _cells(site: StudySite) -> Iterator[str]:
    (cells, n_rows), unit = site.table.released, _unit(site)
    file = site.sealed(site.course.first_body())
    yield (
        f"One file, with the {counted(len(cells), 'cell')} listed below. A cell is a group of at "
        f"least {site.table.floor} similar {unit}, given by their number, and their mean and "
        f"variance in each column. The cells hold {counted(n_rows, 'row')}, and "
        f"{site.table.n_rows - n_rows:,} are withheld."
    )
    columns = site.plan.charter.model_columns()
    if lacking := dict.fromkeys(columns[j].name for j in site.table.lacking):
        yield f"It also says that this site has no values of {', '.join(lacking)}, listed as 0."
    yield f"The file will be {file.name}, with the SHA-256 {file_id(file.data).hex()}."


def _lessons(site: StudySite, is_pooled: bool) -> Iterator[str]:
    floor, unit, others = site.table.floor, _unit(site), _others(site)
    if not is_pooled:
        yield "Those cells, and so about how many rows this site has and where they lie."
    elif len(others) < 2:
        yield (
            "This site's own noisy counts and sums, since a single other site can take its part "
            "out of the totals: about how many rows this site has, and where they lie."
        )
    else:
        yield (
            "How the rows of all sites together are distributed, down to cells of about "
            f"{floor} to {3 * floor} similar {unit}, and the clusters made of those. A member can "
            "take its own rows out, and is left with the others' together. This site's part shows "
            "only if they go on without it after it has answered, or if all of them put theirs "
            "together, which would also strip all noise but its own."
        )
    if floor == 1:
        yield "SINGLE ROWS. min_rows is 1, so there is no noise, and a cell can be one row."
        return
    yield (
        f"Each number has the noise that {floor - 1} unknown {unit} would add, which for a count "
        f"is about ±{count_deviation(floor - 1):.1f}. A member that knows all other rows of a cell "
        "can still tell only roughly where in the cell the last one lies. But a cell of nearly "
        "equal rows shows their values closely, and a whole number that they all share shows "
        "exactly. This is not differential privacy, and nothing stops a member from passing on "
        "what it has learnt."
    )
    if site.plan.charter.entity is None:
        yield (
            "Each row counts for itself. If one person can have several rows, the terms should "
            "name the column that tells people apart (init --entity)."
        )


def _kept(site: StudySite) -> Iterator[str]:
    entity = site.plan.charter.entity
    names = f"the values of {entity!r}, " if entity else ""
    yield f"The rows, {names}all other columns, the file's name, and the rows' labels."


def _others(site: StudySite) -> list[str]:
    return [member for member in site.course.contributors if member != site.name]


def _unit(site: StudySite) -> str:
    entity = site.plan.charter.entity
    return f"values of {entity!r}" if entity else "rows"
