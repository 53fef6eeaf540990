"""The options of `dsmeans simulate`, by concern. Each group gives fields of the settings."""

from typing import Annotated, Any, get_args

import typer

from dsmeans.cli.options import window_of
from dsmeans.errors import InputError
from dsmeans.protocol.paper.options import Election, Estimator, Form, PaperOptions
from dsmeans.simulation.settings import TABLE_SITES, Partition, Settings

SITES = "Sites"


def _panel(title: str) -> Any:
    return lambda text, metavar="N", *flags: typer.Option(
        *flags, help=text, metavar=metavar, rich_help_panel=title
    )


def _choices(literal: Any) -> str:
    return "|".join(get_args(literal))


_sites, _made = _panel(SITES), _panel("The generator, without FILE")
_net, _paper = _panel("The network"), _panel("The paper protocol")


def consortium(
    sites: Annotated[
        int | None, _sites(f"By default {Settings.sites}, or {TABLE_SITES} for a FILE.")
    ] = None,
    epochs: Annotated[
        int | None,
        _sites(f"Chunks per site. By default {Settings.epochs}; fewer for a small FILE."),
    ] = None,
    window: Annotated[
        str | None,
        _sites("The epochs that a model covers, by default all; with --time also 12h or 7d."),
    ] = None,
    epoch_seconds: Annotated[
        float | None, _sites("With --time: the length of an epoch, as on a node.", "SECONDS")
    ] = None,
    split: Annotated[
        str, _sites("even; skewed, for about three classes a site; or a column of sites.", "HOW")
    ] = Settings.split,
    chunk_spread: Annotated[
        float, _sites("Chunk sizes vary by up to this share.", "SHARE")
    ] = Settings.chunk_spread,
    min_rows: Annotated[
        int, _sites("No cell has fewer rows. It also sets the noise; 1 means none.")
    ] = Settings.min_rows,
) -> dict[str, Any]:
    return _changed({**locals(), "window": window_of(window)}, None)


def generator(
    groups: Annotated[int, _made("The true number of groups.")] = Settings.groups,
    dimensions: Annotated[int, _made("The columns of a row.")] = Settings.dimensions,
    rows_per_chunk: Annotated[int, _made("Rows per site and epoch.")] = Settings.rows_per_chunk,
    space: Annotated[float, _made("Means lie in a cube of this side.", "X")] = Settings.space,
    variance: Annotated[float, _made("Of each group, in each column.", "X")] = Settings.variance,
    drift: Annotated[float, _made("How far a mean moves in an epoch.", "X")] = Settings.drift,
    turnover: Annotated[
        float, _made("The chance, each epoch, that a group dies and one is born.", "P")
    ] = Settings.turnover,
) -> dict[str, Any]:
    return _changed(locals(), Settings)


def network(
    epoch_rounds: Annotated[int, _net("Rounds between chunks.")] = Settings.epoch_rounds,
    contacts: Annotated[
        int, _net("Peers called in a round: the thesis's QU.", "N", "--contacts", "--qu")
    ] = Settings.contacts,
    max_extra_rounds: Annotated[
        int, _net("The wait for agreement after the last epoch, in rounds of being up.")
    ] = Settings.max_extra_rounds,
    fail: Annotated[float, _net("The chance, each round, of going down.", "P")] = Settings.fail,
    recover: Annotated[float, _net("The chance of coming back.", "P")] = Settings.recover,
    crash: Annotated[float, _net("Sites that stop for good.", "SHARE")] = Settings.crash,
    late: Annotated[float, _net("Sites that join in a later epoch.", "SHARE")] = Settings.late,
    loss: Annotated[float, _net("The chance that a message is lost.", "P")] = Settings.loss,
    duplicate: Annotated[float, _net("The chance that it comes twice.", "P")] = Settings.duplicate,
    delay: Annotated[int, _net("A message takes up to this many rounds.")] = Settings.delay,
    partition: Annotated[
        list[str] | None,
        _net("Cut off half the sites, or SHARE, between two epochs.", "START:END[:SHARE]"),
    ] = None,
) -> dict[str, Any]:
    given = dict(locals())
    given["partitions"] = tuple(map(_parse_partition, given.pop("partition") or ()))
    return given


def paper(
    form: Annotated[Form, _paper("Which steps run, and when.", _choices(Form))] = PaperOptions.form,
    start_k: Annotated[int, _paper("K of distributed K-Means.")] = PaperOptions.start_k,
    delta: Annotated[float, _paper("δ: less movement is no change.", "X")] = PaperOptions.delta,
    tau: Annotated[int, _paper("τ: stop after so many quiet rounds.")] = PaperOptions.tau,
    neighbours: Annotated[int, _paper("A site's fixed peers.")] = PaperOptions.neighbours,
    election: Annotated[
        Election, _paper("What draws a ticket.", _choices(Election))
    ] = PaperOptions.election,
    estimator: Annotated[
        Estimator, _paper("Of K, in step 3.", _choices(Estimator))
    ] = PaperOptions.estimator,
    barrier_rounds: Annotated[
        int, _paper("The barrier's wait for one more site.")
    ] = PaperOptions.barrier_rounds,
    one_clustering: Annotated[
        bool, _paper("All sites end on one clustering.", None, "--one-clustering")
    ] = PaperOptions.one_clustering,
) -> dict[str, Any]:
    return _changed(locals(), PaperOptions)


def _changed(given: dict[str, Any], defaults: type | None) -> dict[str, Any]:
    return {name: v for name, v in given.items() if v != getattr(defaults, name, None)}


def _parse_partition(text: str) -> Partition:
    try:
        return Partition(*map(float, text.split(":")))
    except (TypeError, ValueError):
        raise InputError(
            f"--partition takes START:END[:SHARE], such as 2:5, not {text!r}"
        ) from None
