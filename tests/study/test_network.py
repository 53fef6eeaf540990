"""Studies over TLS on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from dsmeans.errors import InputError
from dsmeans.node.demo.processes import free_address
from tests.study.sites import NAMES, NOT_DONE, Sites, run


def test_a_late_site_a_killed_one_and_one_that_only_dials_out(tmp_path):
    joins = {name: ("--address", free_address()) for name in ("north", "south")}
    Sites(tmp_path, names=NAMES[:3], joins=joins | {"east": ()})
    with ExitStack() as stack:

        def start(name):
            command = [sys.executable, "-m", "dsmeans", "study", name, f"{name}.csv", "--json"]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            return process

        def await_line(process, words):
            assert any(words in line for line in process.stderr)

        north, east = start("north"), start("east")
        await_line(east, "Waiting for south.")
        await_line(north, "Waiting for south.")
        north.kill()
        north.wait()
        processes = start("north"), east, start("south")
        results = [json.loads(process.communicate(timeout=600)[0]) for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len({result["model_hash"] for result in results}) == 1
    assert (results[0]["n_clusters"], results[0]["contributors"]) == (3, sorted(NAMES[:3]))
    assert len(list(tmp_path.glob("south/studies/first/*/north-sums-1-*"))) == 1


def test_a_run_that_does_not_wait_says_who_is_out_of_reach(tmp_path):
    Sites(tmp_path, names=NAMES[:2], joins={"north": (), "south": ("--address", free_address())})
    visit = run("study", "north", "north.csv", "--no-wait")
    assert visit.exit_code == NOT_DONE
    assert "south: cannot reach 127.0.0.1" in visit.stderr


def test_with_no_address_a_folder_is_suggested(tmp_path):
    Sites(tmp_path, names=NAMES[:2])
    with pytest.raises(InputError, match="--exchange"):
        run("study", "north", "north.csv")
