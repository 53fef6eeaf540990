"""Write cli.md from the commands' own help: python docs/make_cli.py"""

from pathlib import Path

from typer.main import get_command

from dsmeans.cli.main import app
from dsmeans.cli.options import READING

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
<!-- Written by make_cli.py from the commands' help. Edit the help, and run that again. -->
# Commands

`dsmeans COMMAND --help` prints what this page says, and `dsmeans --version` the version. Defaults
are in brackets. An option that takes `A,B` may also be repeated.

Results go to stdout, as JSON with `--json` (but for `node`), and remarks to stderr. The exit status
is 0 on success, 2 for a mistake in the command line, and 1 for input that cannot be used, with one
line that starts with `error:`."""
# Listed once, for all the commands that take the whole group.
SHARED = {
    "Columns": ["--columns", "--ignore", "--categories", "--log"],
    "Clustering": ["--clusters", "--max-clusters", "--criterion", "--scale", "--seed"],
    "Labels": ["--labels", "--keep", "--chances"],
}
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
    shown = {name: [p for p in c.params if not p.hidden] for name, c in commands.items()}
    fit = shown["fit"]
    groups = {title: [p for p in fit if p.opts[0] in flags] for title, flags in SHARED.items()}
    groups["Reading files"] = [p for p in fit if p.rich_help_panel == READING]
    parts = [INTRODUCTION]
    for name, command in commands.items():
        own = {entry(p): p for p in shown[name] if p.opts != ["--json"]}
        links = [f"[Guide]({GUIDES[name]})."]
        taken = [title for title, group in groups.items() if set(map(entry, group)) <= set(own)]
        for title in taken:
            for parameter in groups[title]:
                del own[entry(parameter)]
        if taken:
            each = (f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in taken)
            links.append(f"Shared options: {', '.join(each)}.")
        arguments = [
            spell(p) for p in own.values() if p.param_type_name == "argument" or p.required
        ]
        usage = " ".join(["dsmeans", name, *arguments])
        parts += [f"## {name}", f"`{usage}`", " ".join([command.help, *links]), "\n".join(own)]
    parts.append("## Shared options")
    for title, group in groups.items():
        parts += [f"### {title}", "\n".join(map(entry, group))]
    return "\n\n".join(parts) + "\n"


def spell(parameter) -> str:
    if parameter.param_type_name == "argument":
        name = parameter.metavar.strip("[]")
        return name if parameter.required else f"[{name}]"
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar}"


def entry(parameter) -> str:
    default = parameter.opts[0] if parameter.default is True else parameter.default
    note = "" if default is None or default is False else f" (`{default}`)"
    return f"- `{spell(parameter)}`{note}: {parameter.help}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
