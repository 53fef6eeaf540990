"""The API reference lists the public names, and the manual imports no others."""

import re
import subprocess
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LISTED = defaultdict(set)
for package, names in re.findall(
    r"^\| `(dsmeans[.\w]*)` \|(.*?)\|", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE
):
    LISTED[package].update(re.findall(r"\w+", names))


@pytest.mark.parametrize("package", LISTED)
def test_the_reference_lists_what_a_package_exports(package):
    module = import_module(package)
    assert set(getattr(module, "__all__", LISTED[package])) == LISTED[package]
    assert all(callable(getattr(module, name)) for name in LISTED[package])
    assert not hasattr(module, "no_such_name")


def test_the_manual_imports_only_listed_names():
    manual = "".join(
        page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    )
    imports = re.findall(r"^from (dsmeans\S*) import (.*)", manual, re.MULTILINE)
    assert imports
    for package, names in imports:
        assert set(names.split(", ")) <= LISTED.get(package, set()), package


def test_a_package_loads_nothing_until_a_name_is_used():
    code = f"import sys, {', '.join(LISTED)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "sklearn", "polars", "jinja2"} & set(loaded)
