import shutil
import sqlite3
from contextlib import closing

import pytest

from dsmeans.errors import InputError
from dsmeans.node.storage import store
from dsmeans.node.storage.store import Store
from tests.node.sites import Sites

RELEASES = [b"release %03d" % n * 10 for n in range(300)]


@pytest.fixture
def sites(tmp_path):
    with Sites(tmp_path) as pair:
        pair.add("a", 0, position=b"100")
        pair.add("b", 1)
        pair.run(epochs=1)
        yield pair


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "ARCHIVE_BYTES", 10_000)
    with closing(Store(tmp_path / "state")) as opened:
        yield opened


def release(state, values):
    for value in values:
        with state.transaction():
            state.put_release(value)


def change_a_byte(path, table, where="1"):
    with closing(sqlite3.connect(path)) as database, database:
        rows = database.execute(f"SELECT rowid, value FROM {table} WHERE {where}").fetchall()
        assert rows
        for row, value in rows:
            changed = value[:-1] + bytes([value[-1] ^ 1])
            database.execute(f"UPDATE {table} SET value = ? WHERE rowid = ?", [changed, row])


@pytest.mark.parametrize("key", ["digest/%/a", "digest/%/b", "model"])
def test_a_damaged_digest_or_model_is_reported_and_fetched_again(sites, key):
    sites.stop("a")
    change_a_byte(sites.root / "a", "records", f"key LIKE '{key}'")
    sites.start("a")
    assert "damaged" in sites["a"].state.gaps[0].reason
    sites.run(epochs=1)
    sites.restart("a")
    assert sites["a"].site.window_cells().n_rows == sites["b"].site.window_cells().n_rows == 200
    assert sites["a"].state.model_hash == sites["b"].state.model_hash
    assert sum("damaged" in gap.reason for gap in sites["a"].state.gaps) == 1


@pytest.mark.parametrize("table", ["records", "positions", "logbook"])
def test_damage_that_no_peer_can_mend_stops_the_node_with_the_remedy(sites, table):
    sites.stop("a")
    change_a_byte(sites.root / "a", table)
    with pytest.raises(InputError, match=rf"damaged .* in {table} fails its checksum.*backup"):
        sites.start("a")


@pytest.mark.parametrize(
    "spoil", [lambda b: b[: len(b) // 2], lambda b: b[:8192] + bytes(4096) + b[12288:], bytes.upper]
)
def test_a_damaged_file_is_named_with_the_remedy(sites, spoil):
    sites.stop("a")
    path = sites.root / "a"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"is damaged \(.+\); restore it from a backup, or move"):
        Store(path)


def test_the_audit_keeps_every_release_and_the_database_stays_small(state):
    release(state, RELEASES)
    assert len(state._rows("releases")) < 100
    with closing(Store(state.path, read_only=True)) as reader:
        assert list(reader.releases()) == RELEASES


def test_a_release_that_was_rolled_back_is_never_archived(state):
    with pytest.raises(KeyError), state.transaction():
        for value in RELEASES:
            state.put_release(value)
        raise KeyError
    release(state, [b"sent"])
    assert list(state.releases()) == [b"sent"]


def test_releases_stay_in_the_database_while_no_archive_can_be_written(state, tmp_path):
    (tmp_path / "audit").touch()
    release(state, RELEASES[:100])
    (tmp_path / "audit").unlink()
    release(state, RELEASES[100:])
    assert list(state.releases()) == RELEASES


def test_a_restored_backup_lists_nothing_twice(state, tmp_path):
    release(state, RELEASES[:50])
    for suffix in ("", "-wal"):
        shutil.copy(f"{state.path}{suffix}", tmp_path / f"backup{suffix}")
    release(state, RELEASES[50:100])
    with closing(Store(tmp_path / "backup")) as restored:
        assert list(restored.releases()) == RELEASES[:90]


def test_a_damaged_archive_or_entry_is_named_and_hides_no_other(state, tmp_path):
    release(state, RELEASES[:100])
    next((tmp_path / "audit").iterdir()).write_bytes(b"spoiled")
    change_a_byte(state.path, "releases", "id = 100")
    with pytest.warns(UserWarning, match="is damaged") as warned:
        assert list(state.releases()) == RELEASES[90:99]
    assert len(warned) == 2


def test_no_statement_needs_the_name_that_sqlite_3_33_brought(tmp_path, monkeypatch):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        (database := connect(*arguments, **options)).set_trace_callback(statements.append)
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    Store(tmp_path / "state").close()
    assert statements and not any("sqlite_schema" in statement for statement in statements)
