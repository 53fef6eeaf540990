import io
import json

import numpy as np
import polars as pl
import pytest

from dsmeans.errors import InputError
from dsmeans.tables import request
from dsmeans.tables.decoder import Decoder
from dsmeans.tables.formats.arrow_size import unpacked_size
from dsmeans.tables.request import TooLarge

FRAME = pl.DataFrame({"a": np.zeros(100_000), "b": np.ones(100_000)})
STREAM = FRAME[:9].write_ipc_stream(None).getvalue()


def decode(body, entity=None):
    return Decoder(["a", "b"], entity).decode(body)


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream"])
def test_arrow_is_measured_before_it_is_unpacked(monkeypatch, writer, compression):
    frame = FRAME.with_columns(kind=pl.lit("x", pl.Categorical))
    body = getattr(frame, writer)(None, compression=compression).getvalue()
    size = unpacked_size(body, 1 << 30)
    assert size.rows == 100_000 and size.n_bytes == pytest.approx(100_000 * (8 + 8 + 4), rel=0.05)
    assert len(decode(body).rows) == 100_000
    monkeypatch.setattr(request, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(pl, writer.replace("write", "read"), None)
    with pytest.raises(TooLarge, match="1 MB once unpacked"):
        decode(body)


@pytest.mark.parametrize("writer", ["new_file", "new_stream"])
def test_arrow_as_its_own_library_writes_it(writer):
    ipc = pytest.importorskip("pyarrow.ipc")
    table, sink = FRAME.to_arrow(), io.BytesIO()
    options = ipc.IpcWriteOptions(compression="zstd")
    with getattr(ipc, writer)(sink, table.schema, options=options) as stream:
        stream.write_table(table, max_chunksize=30_000)
    assert unpacked_size(sink.getvalue(), 1 << 30)[:2] == (100_000, 200_000)


def test_arrow_cut_anywhere_or_followed_by_more_is_refused():
    for body in (STREAM, FRAME[:9].write_ipc(None).getvalue()):
        for size in range(6, len(body)):
            with pytest.raises(InputError, match="cut short"):
                decode(body[:size])
    with pytest.raises(InputError, match="more data follows"):
        decode(STREAM + STREAM)


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (lambda: b"a,b\n" + b"1,2\r" * 2_000_001, "rows or lines"),
        (lambda: b"a,b" + b",c" * 98 + b"\n1,2" * 400_000, "cells"),
        (lambda: json.dumps([{"a": 1, "b": "2" * 99}] * 200_000).encode(), "16 MB of JSON"),
        (lambda: b"a,b\n" + b"b,a\n1,2\na,b\n1,2\n" * 300, "header changes more than 500"),
    ],
)
def test_a_body_past_a_limit_is_refused(body, limit):
    with pytest.raises(InputError, match=limit):
        decode(body())


def test_text_that_arrow_stores_once_counts_for_each_row():
    frame = FRAME.with_columns(who=pl.lit("x" * 10_000, pl.Categorical))
    with pytest.raises(TooLarge, match="once unpacked"):
        decode(frame.write_ipc_stream(None).getvalue(), "who")


def test_a_format_that_cannot_be_measured_is_refused():
    FRAME.write_parquet(body := io.BytesIO())
    with pytest.raises(InputError, match=r"Parquet.*send CSV, JSON or Arrow"):
        decode(body.getvalue())
