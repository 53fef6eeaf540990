"""The `dsmeans` command: its subcommands, and how an error ends it."""

import gc
import signal
import sys
import warnings
from typing import Annotated

import typer

from dsmeans.cli import (
    audit,
    botnet,
    demo,
    fit,
    init,
    join,
    node,
    predict,
    reproduce,
    simulate,
    status,
    study,
)
from dsmeans.cli.printing import note, plain
from dsmeans.errors import InputError

# Importing Numba makes many objects and no garbage, and Python would keep searching them for some.
_OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dsmeans {version('dsmeans')}")
        raise typer.Exit


@app.callback()
def dsmeans(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Cluster a table, a stream or many sites' streams, with no K to choose."""


app.command()(fit.fit)
app.command()(predict.predict)
app.command()(simulate.simulate)
app.command()(reproduce.reproduce)
app.command()(demo.demo)
app.command()(init.init)
app.command()(join.join)
app.command()(study.study)
app.command()(node.node)
app.command()(status.status)
app.command()(audit.audit)
app.command()(botnet.botnet)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    note(f"warning: {message}")


def _stop(number: int, _: object) -> None:
    """End as Ctrl-C does, so that no unfinished output, temporary file or demo node is left."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)


def main() -> None:
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _stop)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    warnings.showwarning = _show_warning
    # A terminal that cannot show a column's name is no reason to lose the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (InputError, OSError) as error:
        named = (
            isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        )
        sys.exit(f"error: {plain(named or error)}")
    finally:
        gc.freeze()  # Spares a last search for garbage among all that was imported.
