"""Many sites in one process: a generator, a network that fails, and an evaluator."""

from typing import TYPE_CHECKING

from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.simulation.api import simulate
    from dsmeans.simulation.rounds import run
    from dsmeans.simulation.scenario import Chunk, Scenario
    from dsmeans.simulation.settings import Partition, Settings

__all__ = ["Chunk", "Partition", "Scenario", "Settings", "run", "simulate"]

__getattr__ = on_first_use(
    __name__,
    {
        "Chunk": "scenario",
        "Partition": "settings",
        "Scenario": "scenario",
        "Settings": "settings",
        "run": "rounds",
        "simulate": "api",
    },
)
