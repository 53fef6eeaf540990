"""What a site of the `paper` protocol keeps across a restart.

K-Means that was under way starts again from the stored chunk. Averaging goes on where it was,
because its peers remember what they gave and took.
"""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.events import Released
from dsmeans.protocol.paper.averaging import Averaging
from dsmeans.protocol.paper.messages import Verdict
from dsmeans.protocol.setup import Terms
from dsmeans.protocol.wire.cells import dump_cells, load_cells
from dsmeans.protocol.wire.format import BadMessage, Format


class Chunk(NamedTuple):
    released: Released
    centroids: Cells | None


class Progress(msgspec.Struct, array_like=True):
    queued: list[int] = []
    averagings: list[Averaging] = []
    verdict: Verdict | None = None


class Held(NamedTuple):
    epoch: int
    model_hash: str
    model: Model


class State(NamedTuple):
    chunks: list[Chunk]  # the oldest first
    progress: Progress
    held: Held | None


_CHUNK = Format("chunk record", tuple[int, bytes, list[bool | int], bytes | None], version=1)
_PROGRESS = Format("record of progress", Progress, version=1)
_HELD = Format("model record", tuple[int, str, bytes], version=1)
_CHUNK_PREFIX, _PROGRESS_KEY, _HELD_KEY = "paper/chunk/", "paper/progress", "paper/model"


class Recorder:
    """Writes a state as records. It is asked after every message, so it reuses what it can."""

    def __init__(self) -> None:
        # Cells and models never change, and compare by identity.
        self._chunks: dict[tuple[int, Cells | None], bytes] = {}
        self._held: dict[Held, bytes] = {}

    def write(self, state: State) -> dict[str, bytes]:
        chunks = {(chunk.released.epoch, chunk.centroids): chunk for chunk in state.chunks}
        self._chunks = {key: self._chunks.get(key) or _write_chunk(c) for key, c in chunks.items()}
        records = {f"{_CHUNK_PREFIX}{epoch}": data for (epoch, _), data in self._chunks.items()}
        records[_PROGRESS_KEY] = _PROGRESS.encode(state.progress)
        if held := state.held:
            if held not in self._held:
                self._held = {held: _HELD.encode((*held[:2], held.model.to_bytes()))}
            records[_HELD_KEY] = self._held[held]
        return records


def read_state(records: Mapping[str, bytes], terms: Terms) -> State:
    chunks = [_read_chunk(data) for key, data in records.items() if key.startswith(_CHUNK_PREFIX)]
    progress = _PROGRESS.decode(records[_PROGRESS_KEY]) if _PROGRESS_KEY in records else Progress()
    held = None
    if _HELD_KEY in records:
        epoch, model_hash, model = _HELD.decode(records[_HELD_KEY])
        held = Held(epoch, model_hash, read_model(model, terms))
    return State(sorted(chunks, key=lambda chunk: chunk.released.epoch), progress, held)


def read_model(data: bytes, terms: Terms) -> Model:
    try:
        model = Model.from_bytes(data)
    except InputError as error:
        raise BadMessage(f"malformed model: {error}") from error
    if model.columns != terms.columns:
        raise BadMessage("a model has other columns than the consortium")
    return model


def _write_chunk(chunk: Chunk) -> bytes:
    released, centroids = chunk
    result = None if centroids is None else dump_cells(centroids)
    return _CHUNK.encode(
        (released.epoch, dump_cells(released.cells), released.strata.tolist(), result)
    )


def _read_chunk(data: bytes) -> Chunk:
    epoch, cells, strata, centroids = _CHUNK.decode(data)
    released = Released(epoch, load_cells(cells), np.array(strata, np.int64))
    return Chunk(released, None if centroids is None else load_cells(centroids))
