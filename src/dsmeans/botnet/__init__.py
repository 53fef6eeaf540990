"""Botnet detection from flow logs, after BotMiner (Gu, Perdisci, Zhang and Lee, 2008).

flows → traffic → planes (activity, channels) → verdict (correlation, matching, ranking).
`search` runs that on files, and `live` on a node. `sharing` is all that they tell other sites.
"""

from typing import TYPE_CHECKING

from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.botnet.generator import generate_sites
    from dsmeans.botnet.search import read_capture, search_together

__all__ = ["generate_sites", "read_capture", "search_together"]

__getattr__ = on_first_use(
    __name__, {"generate_sites": "generator", "read_capture": "search", "search_together": "search"}
)
