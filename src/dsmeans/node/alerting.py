"""Asks a layer above the node what it finds, and hands that to the log of alerts."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dsmeans.node.problems import Problems
from dsmeans.node.storage.alerts import AlertLog
from dsmeans.node.view import Notice, View

# Soon enough for a person. What finds the notices keeps its last answer while nothing changes.
LOOK_SECONDS = 1.0


@dataclass(frozen=True)
class Alerting:
    notices: Callable[[View], Sequence[Notice]]  # All that holds now. It runs off the event loop.
    outlet: Path  # The JSON Lines file for a SIEM.


async def raise_alerts(
    alerting: Alerting, alerts: AlertLog, view: Callable[[], View], problems: Problems
) -> None:
    def look(seen: View) -> None:
        alerts.update(alerting.notices(seen), seen.status.epoch, time.time())

    while True:
        try:
            await asyncio.to_thread(look, view())
            problems.clear("alerts")
        except OSError as error:
            problems.report("alerts", str(error))
        except Exception as error:  # Peers' cells went into it. Rows must still be taken in.
            problems.report("alerts", f"the search failed: {error!r}", error)
        await asyncio.sleep(LOOK_SECONDS)
