import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from dsmeans.errors import InputError
from dsmeans.node.site.state import Delivery, Superseded
from dsmeans.node.sources.source import AT_END, Rows, Step
from dsmeans.node.storage import store
from dsmeans.node.storage.store import StorageError, Store
from dsmeans.node.view import RowCounts
from tests.node.sites import CHARTER, SUMS, Sites, rows_at

both_protocols = pytest.mark.parametrize(
    "sites", [CHARTER, SUMS], indirect=True, ids=["digest", "sums"]
)


@pytest.fixture
def sites(tmp_path, request):
    with Sites(tmp_path, getattr(request, "param", CHARTER)) as pair:
        yield pair


@both_protocols
def test_rows_and_their_position_outlive_a_restart(sites):
    sites.add("a", 0, position=b"100")
    sites.restart("a")
    assert sites["a"].position("log")[0] == b"100"
    assert sites["a"].state.rows == RowCounts(received=100, waiting=100)
    sites.run(epochs=1)
    sites.restart("a")
    assert sites["a"].state.rows == RowCounts(received=100, released=100)
    assert sites["a"].state.model.to_bytes() == sites["b"].state.model.to_bytes()


def test_rows_under_the_floor_are_withheld_for_good(sites):
    sites.add("a", 0, n_rows=3)
    sites.run(epochs=5)
    assert sites["a"].state.rows == RowCounts(received=3, expired=3)
    assert list(sites.stores["a"].releases()) == []


def test_a_key_counts_once_within_a_commit_and_across_a_restart(sites):
    delivery = Delivery(Step(rows_at(0)), "POST", key="k", checksum=7)
    first, second = sites["a"].add([delivery, delivery], sites.now)
    sites.restart("a")
    assert first == second == sites.add("a", 0, key="k", checksum=7)
    assert "already used" in str(sites.add("a", 1, key="k", checksum=8))
    assert sites["a"].state.rows.received == 100


def test_only_the_latest_keys_are_kept(sites, monkeypatch):
    monkeypatch.setattr(store, "MAX_RECEIPTS", 2)
    for key in "xyz":
        sites.add("a", 0, key=key)
    assert [bool(sites.stores["a"].receipt(key)) for key in "xyz"] == [False, True, True]


def test_a_refused_delivery_does_not_harm_the_others_of_its_commit(sites):
    bad = Delivery(Step(Rows(rows_at(0).values + float("inf")), b"bad"), "log")
    outcomes = sites["a"].add([bad, Delivery(Step(rows_at(0)), "POST")], sites.now)
    assert isinstance(outcomes[0], InputError) and outcomes[1].rows == 100
    assert sites["a"].position("log")[0] is None


@both_protocols
def test_a_full_disk_takes_nothing_and_the_retry_counts_once(sites):
    sites.add("a", 0, position=b"first")
    database = sites.stores["a"]._db
    database.execute("PRAGMA max_page_count = 1")
    long_position = bytes(100_000)
    with pytest.raises(StorageError, match="full"):
        sites.add("a", 1, n_rows=900, position=long_position, key="k")
    assert sites["a"].site.ledger.received == 100
    assert sites["a"].position("log")[0] == b"first"

    database.execute("PRAGMA max_page_count = 100000")
    assert sites.add("a", 1, n_rows=900, position=long_position, key="k").rows == 900
    sites.run(epochs=1)
    assert sites["b"].state.model.n_rows == 1_000


@both_protocols
def test_a_backup_older_than_the_window_is_found_out(sites):
    sites.add("a", 0, position=b"100")
    sites.stop("a")
    shutil.copy(sites.root / "a", sites.root / "backup")
    sites.start("a")
    sites.run(epochs=6)
    assert sites["b"].site.window_cells().n_rows == 0  # No digest is left to tell.
    sites.stop("a")
    shutil.copy(sites.root / "backup", sites.root / "a")

    sites.start("a")
    position, skips = sites["a"].position("log")
    assert position == b"100"
    sites.add("a", 1, position=b"200", skips=skips)  # Read before any peer has answered.
    sites.run(epochs=1)
    assert sites["a"].position("log")[0] == AT_END
    assert isinstance(sites.add("a", 2, position=b"300", skips=skips), Superseded)
    assert sites["a"].state.rows == RowCounts(received=200, expired=200)
    assert sites["b"].site.window_cells().n_rows == 0

    sites.restart("a")
    sites.run(epochs=1)
    assert [gap.source for gap in sites["a"].state.gaps] == ["state"]


def test_changed_terms_need_consent_and_keep_the_sources_place(sites):
    sites.add("a", 0, position=b"100")
    changed = replace(CHARTER, columns=("x", "y", "z"))
    with pytest.raises(InputError, match=r"'z' only in the file.*--start-over"):
        sites.restart("a", charter=changed)
    sites.restart("a", charter=changed, start_over=True)
    sites.restart("a", charter=changed)
    assert sites["a"].state.rows == RowCounts(received=100, expired=100)
    assert sites["a"].position("log")[0] == b"100"


def test_only_a_table_that_was_released_is_refused_after_starting_over(sites):
    for _ in range(2):
        assert sites.add("a", 0, table_hashes=("early",)).rows == 100
    sites.run(epochs=1)
    sites.add("a", 1, table_hashes=("late",))
    sites.restart("a", charter=replace(CHARTER, window=4), start_over=True)
    assert "before the node started over" in str(sites.add("a", 0, table_hashes=("early",)))
    assert sites.add("a", 1, table_hashes=("late",)).rows == 100


def test_old_epochs_are_pruned_and_events_keep_their_numbers(sites):
    for place in range(12):
        sites.add("a", place**2)
        sites.run(epochs=1)
    history = sites["a"].state.history
    assert (len(list(sites.stores["a"].releases())), len(history)) == (12, 5)
    assert history[0].events_before > 0
    assert history[1].events_before == history[0].events_before + len(history[0].events)
    sites.restart("a")
    assert sites["a"].state.history == history


def test_state_is_private_and_of_a_known_version(tmp_path):
    path = tmp_path / "state"
    Store(path).close()
    assert path.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="schema version 99"):
        Store(path)
    path.write_text("not a database " * 100)
    with pytest.raises(InputError, match="not a database"):
        Store(path)


def test_state_from_a_clock_that_ran_far_ahead_is_named_and_can_be_left(sites):
    sites.stop("b")
    sites.now += 1e6
    sites.add("a", 0)
    sites.run(epochs=1)
    sites.now -= 1e6
    with pytest.raises(InputError, match="the clock is 999,9"):
        sites.restart("a")
    sites.restart("a", start_over=True)
    sites.add("a", 1)
    sites.run(epochs=2)
    assert sites["a"].state.history[-1].epoch < sites.now / 20
    assert sites["a"].state.rows.released == 200
