"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from dsmeans.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ |.*\| )?(?:\S*/)?dsmeans (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def commands(language, block):
    """Each `dsmeans` command's arguments, the output shown, and whether it ends in `&`."""
    if language == "console":
        transcripts = re.split(r"^(?=\$ )", block.replace("\\\n", ""), flags=re.MULTILINE)
    else:
        transcripts = block.replace("\\\n", "").splitlines(keepends=True) * (language == "sh")
    for found in filter(None, map(COMMAND.match, transcripts)):
        words = shlex.split(re.split(r" [|>&]", found[1])[0], comments=True)
        yield words, found[2], found[1].endswith(" &")


def parse(words):
    """The command's parameters. An unknown option or a bad value raises."""
    return get_command(app).commands[words[0]].make_context(words[0], words[1:]).params


def is_quick(parameters):
    """Whether it reads files that the page has made, and needs no other process."""
    inputs = [parameters.get("sample"), parameters.get("consortium")]
    files = parameters.get("files") or [*filter(None, inputs)]
    alone = not parameters.get("scheduler") and not parameters.get("node")
    return files and alone and all(Path(file).exists() for file in files)


@pytest.fixture
def background():
    processes = []
    yield processes
    for process in processes:
        process.kill()
        process.wait()


@each_page
def test_the_examples_run_in_order_in_an_empty_folder(
    page, tmp_path, monkeypatch, capsys, background
):
    monkeypatch.chdir(tmp_path)
    namespace, printed = {"__name__": "__main__"}, ""
    for language, block in FENCE.findall(read(page)):
        if language == "text" and printed:
            assert block in printed
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        for words, shown, is_background in commands(language, block):
            if "--help" in words or "--version" in words or not is_quick(parse(words)):
                continue
            if is_background:
                background.append(subprocess.Popen([sys.executable, "-m", "dsmeans", *words]))
            else:
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                if words[0] == "fit":  # Other commands' output is shown abridged.
                    assert set(shown.splitlines()) <= set(result.output.splitlines())
    assert [process.wait(600) for process in background] == [0] * len(background)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_command_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_cli.py"))
    assert read(maker["PAGE"]) == maker["page"](), "run python docs/make_cli.py"
