"""A real Dask cluster of processes, on loopback."""

import json
import os
import signal
import socket
from functools import partial

import dask.array as da
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

from dsmeans import DSMeans
from dsmeans.cli.main import app
from dsmeans.errors import InputError
from dsmeans.estimators import dask_files
from tests.estimators.blobs import blobs, far_apart, same_partition

CENTERS = far_apart(12, 4)
BLOCK_ROWS, N_BLOCKS = 10_000, 12


@pytest.fixture(scope="module")
def client():
    # Dask serves HTTP even without a dashboard, so that too is given a free port on loopback.
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def files(tmp_path):
    """Four groups in files of every kind that a table may mix, and the group of each good row."""
    rows, truth = blobs(3000)
    parts = pl.DataFrame(rows, schema=["age", "pay"]).iter_slices(1000)
    (tmp_path / "0.csv").write_text("age,pay\n")
    (tmp_path / "1.csv").write_text(next(parts).write_csv() + "?,unknown\n")
    next(parts).write_csv(tmp_path / "2.csv", include_header=False)
    next(parts).select("pay", "age").write_parquet(tmp_path / "3.parquet")
    return tmp_path, truth


def fit(*arguments, **more):
    result = CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False, **more)
    return json.loads(result.stdout), result.stderr


def test_the_command_reads_files_as_one_machine_does(client, files, tmp_path_factory, monkeypatch):
    (folder, truth), labels = files, tmp_path_factory.mktemp("out") / "labels.csv"
    monkeypatch.chdir(folder.parent)  # the workers are elsewhere
    local, local_notes = fit(folder.name, "--json")
    remote, notes = fit(folder.name, "--json", "--scheduler", client.scheduler.address)
    for key in ("n_clusters", "rows", "rows_skipped", "columns"):
        assert remote[key] == local[key]
    assert (remote["n_clusters"], remote["rows"], remote["rows_skipped"]) == (4, 3000, 1)
    assert f"line 1002 of {folder.name}/1.csv" in notes
    assert f"line 1002 of {folder.name}/1.csv" in local_notes

    fit(folder, "--json", "--scheduler", client.scheduler.address, "--labels", labels)
    assert same_partition(truth, pl.read_csv(labels)["cluster"].drop_nulls())


def test_a_fault_in_a_file_comes_back_as_one_line(client, files):
    folder, _ = files
    (folder / "4.csv").write_text("age\n1\n2\n")
    with pytest.raises(InputError, match=r"4\.csv.*pay"):
        fit(folder, "--scheduler", client.scheduler.address)


def test_workers_cannot_read_standard_input(client):
    with pytest.raises(InputError, match="standard input"):
        fit("-", "--scheduler", client.scheduler.address, input="a,b\n1,2\n3,5\n")


def test_a_scheduler_that_is_not_there(files, monkeypatch):
    monkeypatch.setattr(dask_files, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            fit(files[0], "--scheduler", f"tcp://127.0.0.1:{held.getsockname()[1]}")


def draw_block(client_id, mark, block_id=None):
    """Rows that exist only on the workers. The first worker to draw block 7 dies of it."""
    assert os.getpid() != client_id
    if mark is not None and block_id[0] == 7 and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return blobs(BLOCK_ROWS, CENTERS, seed=block_id[0])[0]


def test_killing_a_worker_in_mid_run_changes_nothing(client, tmp_path):
    def fitted(mark):
        chunks = (BLOCK_ROWS,) * N_BLOCKS, (4,)
        rows = da.map_blocks(
            partial(draw_block, os.getpid(), mark), chunks=chunks, meta=np.empty((0, 0))
        )
        return DSMeans().fit(rows)

    with client.as_current():
        calm, shaken = fitted(None), fitted(tmp_path / "killed")
        labels = shaken.labels_.compute()
    assert (tmp_path / "killed").exists()
    assert shaken.model_.to_bytes() == calm.model_.to_bytes()
    assert shaken.model_.n_rows == N_BLOCKS * BLOCK_ROWS
    truth = [blobs(BLOCK_ROWS, CENTERS, seed)[1] for seed in range(N_BLOCKS)]
    assert same_partition(np.concatenate(truth), labels)
