import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.clustering.columns import Column
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.model import Model, json_format
from dsmeans.clustering.model.events import Event
from dsmeans.errors import InputError
from tests.estimators.blobs import blobs

# Users have files like this one. It must open in every later release, so never edit it.
STORED = Path(__file__).with_name("model_v1.json")
ROWS = blobs(600)[0]


def changed(path, value):
    document = node = json.loads(STORED.read_text())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    return json.dumps(document).encode()


def leaves(node, path=()):
    if not isinstance(node, dict | list):
        return [path]
    items = node.items() if isinstance(node, dict) else enumerate(node)
    return [leaf for key, child in items for leaf in leaves(child, (*path, key))]


def test_a_model_of_version_1_opens_and_labels_as_it_always_has():
    model = Model.load(STORED)
    assert model.columns == (Column("age"), Column("pay", log=True))
    assert (model.n_rows, model.next_id, model.events) == (300, 5, (Event("merged", 3, (4,)),))
    # Scaled, these lie 0, 0.2 and 0.4 from a prototype: 0, 0.4 and 1.6 units when squared.
    ids, scores = model.label([[25, np.expm1(3)], [37, np.expm1(3)], [60, np.expm1(9.8)]])
    assert ids.tolist() == [0, 0, 3]
    np.testing.assert_allclose(scores, [0, 0.3, 0.8], atol=1e-5)


@pytest.mark.parametrize(
    "rows",
    [ROWS, ROWS[:1], ROWS * 1e-60, ROWS * 1e98, np.tile([[0, 0], [1, 9]], (50, 1))],
    ids=["ordinary", "one row", "tiny", "huge", "repeats"],
)
def test_a_round_trip_changes_no_bit(rows, tmp_path):
    model = fit_rows(rows, columns=[Column('größe "cm"\n'), Column("pay", log=True)]).model
    model.save(tmp_path / "model.json")
    loaded = Model.load(tmp_path / "model.json")
    assert loaded.to_bytes() == model.to_bytes()
    assert loaded.columns == model.columns
    np.testing.assert_array_equal(loaded.label(rows), model.label(rows))


@pytest.mark.parametrize(
    "data",
    [b"", b"{}", b"[]", b"\xff\xfe", b"age,pay\n1,2\n", STORED.read_bytes()[:-9], b"[" * 100_000],
    ids=range(7),
)
def test_what_is_no_model_is_refused_with_its_path(data, tmp_path):
    (tmp_path / "other.json").write_bytes(data)
    with pytest.raises(InputError, match=r"other\.json: not a dsmeans model"):
        Model.load(tmp_path / "other.json")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 99, "version 99"),
        (["clusters"], [], "clusters"),
        (["prototypes"], [], "prototype"),
        (["prototypes", 0, "id"], 1, "prototype"),
        (["prototypes", 0, "mean"], [1.0], "each column"),
        (["prototypes", 0, "variance", 0], -1, "variance"),
        (["prototypes", 0, "count"], 0, "count"),
        (["clusters", 0, "id"], 3, "ascend"),
        (["columns", 0, "spread"], 0, "spread"),
        (["columns", 0, "center"], float("nan"), "not a dsmeans model"),
        (["next_id"], 3, "next_id"),
        (["knots", 0], 9.0, "knots"),
        (["events", 0, "kind"], "exploded", "kind"),
    ],
)
def test_damage_is_named(path, value, message):
    with pytest.raises(InputError, match=message):
        Model.from_bytes(changed(path, value))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(leaves(json.loads(STORED.read_text()))),
    st.sampled_from([None, "x", True, [], -1, 0, 1, 2**31, 1e-300, 1e-30, 1e30, 1e99, 1e300]),
)
def test_any_one_changed_value_is_refused_or_still_labels(path, value):
    try:
        model = Model.from_bytes(changed(path, value))
    except InputError:
        return
    ids, scores = model.label(ROWS[:5])
    assert set(ids) <= set(model.clusters)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert model.coarsen(1).n_clusters == 1


def test_an_oversized_file_is_refused(monkeypatch):
    monkeypatch.setattr(json_format, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="at most"):
        Model.load(STORED)
