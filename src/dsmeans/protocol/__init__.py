"""Sites as state machines. No I/O."""

from typing import TYPE_CHECKING

from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.protocol.events import ModelChanged
    from dsmeans.protocol.site import Call, Site
    from dsmeans.protocol.wire.cells import pack_cells, unpack_cells
    from dsmeans.protocol.wire.format import BadMessage

__all__ = ["BadMessage", "Call", "ModelChanged", "Site", "pack_cells", "unpack_cells"]

__getattr__ = on_first_use(
    __name__,
    {
        "BadMessage": "wire.format",
        "Call": "site",
        "ModelChanged": "events",
        "Site": "site",
        "pack_cells": "wire.cells",
        "unpack_cells": "wire.cells",
    },
)
