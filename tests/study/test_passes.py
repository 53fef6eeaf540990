"""What the files of a pass show, and to whom."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dsmeans.node.config.folder import SiteFolder
from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.sums import masks
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.study.site import Membership
from dsmeans.tables.batch import Batch
from tests.study.sites import NAMES, Sites, run


def seal_of(name):
    return Membership.of(SiteFolder(Path(name))).seal


def first_pass(sites):
    for name in sites.names:
        sites.visit(name)
    files = map(seal_of("north").open, sites.files("*-sums-1-*").values())
    return [file.message.body.vector for file in files]


def opened(vectors):
    return masks.opened(masks.add(vectors), [bytes(len(vectors[0]))])


@pytest.mark.parametrize(("own_floor", "noise_rows"), [(5, 4 * 4 / 3), (20, 4 * 4 / 3 + 15)])
def test_only_all_answers_open_and_then_with_the_floors_noise(tmp_path, own_floor, noise_rows):
    joins = dict.fromkeys(NAMES, ()) | {"west": ("--min-rows", own_floor)}
    vectors = first_pass(Sites(tmp_path, joins=joins))
    assert all(opened(vectors[:n]) is None for n in (1, 2, 3))
    sums = opened(vectors)
    assert sums[0] == pytest.approx(240, abs=15)
    # No value is near the largest magnitudes, so their counts are noise alone.
    noise = sums[-3 * 256 :].reshape(3, 256)[:, 100:]
    assert noise.std() == pytest.approx(COUNT_NOISE * np.sqrt(noise_rows), rel=0.2)


def test_a_file_is_closed_to_a_site_that_was_no_member(tmp_path):
    sites = Sites(tmp_path, joins=dict.fromkeys(NAMES[:2], ()))
    sites.visit("north")
    (data,) = sites.files().values()
    assert seal_of("south").open(data).message.plan.charter.protocol == "sums"
    assert b"min_rows" not in data
    run("join", "consortium.toml", "east")
    with pytest.raises(BadMessage, match="lacks this site"):
        seal_of("east").open(data)


def test_no_changed_byte_and_no_cut_passes(tmp_path):
    sites = Sites(tmp_path, "--protocol", "digest", names=NAMES[:2])
    sites.visit("north")
    (data,), seal = sites.files().values(), seal_of("south")
    for at in range(len(data)):
        for bad in (data[:at], data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :]):
            with pytest.raises(BadMessage):
                seal.open(bad)


def test_a_large_table_gives_the_same_cells_however_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("dsmeans.study.own_table._BLOCK_VALUES", 3 * 70)
    rows = Sites(tmp_path, "--protocol", "digest", names=NAMES[:2], n_rows=210).rows["north"]
    membership = Membership.of(SiteFolder(Path("north")))

    def cells(n_batches):
        parts = np.array_split(rows, n_batches)
        table = membership.table(Batch(p, np.ones(len(p), bool), pl.DataFrame(), 0) for p in parts)
        assert table.n_rows == 210
        return table.released[0].mean.tolist()

    assert cells(1) == cells(4) == cells(11)
