import gzip

import numpy as np
import polars as pl
import pytest

from dsmeans.clustering.columns import Column
from dsmeans.errors import InputError
from dsmeans.tables.decoder import Decoder

FRAME = pl.DataFrame({"B": [2.0, 4.0, 6.0], "host": ["x", "y", None], "a": [1.0, None, 5.0]})
BODIES = {
    "csv": FRAME.write_csv().encode(),
    "json lines": FRAME.write_ndjson().encode(),
    "json": FRAME.write_json().encode(),
    "arrow file": FRAME.write_ipc(None).getvalue(),
    "arrow stream": FRAME.write_ipc_stream(None).getvalue(),
}


@pytest.mark.parametrize("form", BODIES)
def test_columns_by_name_and_entities(form):
    batch = Decoder(["a", "b"]).decode(BODIES[form])
    np.testing.assert_array_equal(batch.rows, [[1, 2], [np.nan, 4], [5, 6]])
    batch = Decoder(["a", "b"], "host").decode(BODIES[form])
    assert (batch.rows[:, 1].tolist(), batch.entities.to_list()) == ([2, 4], ["x", "y"])
    assert batch.n_skipped == 1
    levels = [Column("host", level="Y"), Column("host", level="x"), Column("b")]
    batch = Decoder(levels).decode(BODIES[form])
    np.testing.assert_array_equal(batch.rows, [[0, 1, 2], [1, 0, 4], [np.nan, np.nan, 6]])
    with pytest.raises(InputError, match="no column 'c'"):
        Decoder(["a", "c"]).decode(BODIES[form])


@pytest.mark.parametrize(
    ("body", "rows", "skipped"),
    [
        (b"", [], 0),
        (b"a,b\n", [], 0),
        (b"[]", [], 0),
        pytest.param(b'{"a": }\n' * 1_000 + b'{"a": 1, "b": 2}', [[1, 2]], 1_000, id="bad start"),
        (b"a,b\nx,y\nz,w", [], 2),
        (b"1,2", [[1, 2]], 0),
        (b"0,1\n5.5,2.5\n7.5,3.5", [[0, 1], [5.5, 2.5], [7.5, 3.5]], 0),
        (b"[[1,2]]", [[1, 2]], 0),
        (b'{"a": 1, "b": 2}', [[1, 2]], 0),
        (b'{"a": 1, "b": 2, "tags": [{"k": 1}]}', [[1, 2]], 0),
        (b'{\n "a": 1,\n "b": 2,\n "tags": []\n}', [[1, 2]], 0),
    ],
)
def test_small_bodies(body, rows, skipped):
    batch = Decoder(["a", "b"]).decode(body)
    assert (batch.rows.tolist(), batch.rows.shape[1], batch.n_skipped) == (rows, 2, skipped)


@pytest.mark.parametrize(
    "body", [b"1,2,3", BODIES["arrow stream"][:99], gzip.compress(b"1,2", mtime=0)]
)
def test_bad_bodies(body):
    with pytest.raises(InputError):
        Decoder(["a", "b"]).decode(body)


def test_stream_remembers_its_header_and_survives_bad_lines():
    decoder = Decoder(["a", "b"])
    assert len(decoder.decode_lines(b"b;note;a\n").rows) == 0
    batch = decoder.decode_lines(b'2;\xff;1\n4;"open;3\nb;note;a\n6;x;5;9\n8;x;7\n1,234;x;1\n')
    np.testing.assert_array_equal(batch.rows, [[1, 2], [np.nan, 4], [7, 8], [1, np.nan]])
    assert decoder.tally.places == ["line 5"]


def test_stream_of_json_lines():
    decoder = Decoder(["a", "b"], "host")
    assert decoder.decode_lines(b'{"other": 1}\n').n_skipped == 1
    deep = b'{"a":' * 99 + b"1" + b"}" * 99
    batch = decoder.decode_lines(b'{"a": 1,\n' + deep + b'\n{"A": 1, "b": "2", "host": 7}\n')
    np.testing.assert_array_equal(batch.rows, [[1, 2]])
    assert (batch.entities.to_list(), batch.n_skipped) == (["7"], 2)


@pytest.mark.parametrize(
    "body",
    [
        b"a,b,id\n1,2,17\n1,2,17.0\n1,2,017\n1,2,NA\n1,2,9007199254740993\n1,2, \n",
        b"".join(
            b'{"a": 1, "b": 2, "id": %s}\n' % written
            for written in (b"17", b"17.0", b'"017"', b'"NA"', b"9007199254740993", b"null")
        ),
    ],
)
def test_entities_arrive_as_written_and_an_empty_one_is_named(body):
    decoder = Decoder(["a", "b"], "id")
    assert decoder.decode(body).entities.to_list() == [
        "17",
        "17.0",
        "017",
        "NA",
        "9007199254740993",
    ]
    assert decoder.tally.describe().endswith("): no entity in 'id' (1)")


@pytest.mark.parametrize("read", [Decoder.decode, Decoder.decode_lines])
def test_rows_above_the_first_header_are_read_by_position(read):
    assert read(Decoder(["a", "b"]), b"1,2\nb,a\n4,3\n").rows.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="need a header"):
        read(Decoder(["a", "b"]), b"1,2,3\nb,a,c\n4,3,5\n")


def test_rows_are_not_lost_below_blank_lines():
    blank = b"\n" * 400_000
    assert Decoder(["a", "b"]).decode(b"a,b\n" + blank + b"1,2\n").rows.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="blank lines"):
        Decoder(["a", "b"]).decode(blank + b"a,b\n1,2\n")
