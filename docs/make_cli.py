"""Write cli.md from the commands' own help: python docs/make_cli.py"""

from pathlib import Path

from typer.main import get_command

from dsmeans.cli.main import app
from dsmeans.cli.options import READING

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
<!-- Written by make_cli.py from the commands' help. Edit the help, and run that again. -->
# Commands

`dsmeans COMMAND --help` prints what this page says, and `dsmeans --version` the version.

Results go to stdout, and progress and remarks to stderr. The exit status is 0 on success, 2 for a
mistake in the command line, and 1 for input that cannot be used, with one line that starts with
`error:`. An option that takes `A,B` may also be repeated."""
GUIDES = {
    "fit": "one-machine.md",
    "predict": "one-machine.md#label-new-rows",
    "simulate": "simulator.md",
    "reproduce": "paper.md#the-experiments",
    "demo": "consortium.md",
    "init": "consortium.md#choose-the-terms",
    "join": "consortium.md#set-up-three-sites",
    "study": "study.md",
    "node": "node.md",
    "status": "consortium.md#operate-it",
    "audit": "consortium.md#operate-it",
    "botnet": "botnets.md",
}


def page() -> str:
    commands = get_command(app).commands
    reading = {p.name: p for p in commands["fit"].params if p.rich_help_panel == READING}
    overview = [[f"[`{name}`](#{name})", command.help] for name, command in commands.items()]
    parts = [INTRODUCTION, table(["Command", "Job"], overview)]
    for name, command in commands.items():
        shown = [parameter for parameter in command.params if not parameter.hidden]
        own = [parameter for parameter in shown if parameter.name not in reading]
        arguments = [spell(p) for p in own if p.param_type_name == "argument" or p.required]
        text = f"See [the guide]({GUIDES[name]})."
        if len(own) < len(shown):
            text += " It also takes the options for [reading files](#reading-files)."
        usage = " ".join(["dsmeans", name, *arguments, "[OPTIONS]"])
        parts += [f"## {name}", f"`{usage}`", text, parameter_table(own)]
    parts += ["## Reading files", "[Tables](tables.md) says when these are needed."]
    return "\n\n".join([*parts, parameter_table(reading.values())]) + "\n"


def spell(parameter) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar.strip("[]")
        return name if parameter.required else f"[{name}]"
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar}"


def default(parameter) -> str:
    if parameter.default is True:
        return f"`{parameter.opts[0]}`"
    return "" if parameter.default is None or parameter.default is False else str(parameter.default)


def parameter_table(parameters) -> str:
    rows = [[f"`{spell(p)}`", default(p), p.help] for p in parameters]
    return table(["Argument or option", "Default", "Meaning"], rows)


def table(headers, rows) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(map(escape, line))} |" for line in lines)


def escape(cell: str) -> str:
    return cell.replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
