"""A flagged host as a node's alert, with the field names of the Elastic Common Schema."""

from typing import Any

import msgspec

from dsmeans.botnet.activity import PEER_SEARCH
from dsmeans.botnet.findings import Suspect
from dsmeans.node.view import Notice


def notice_of(suspect: Suspect) -> Notice:
    """A new kind of attack is news, and so is a new server. A score that drifts is not."""
    # A peer-to-peer bot has another best peer every hour.
    servers = () if PEER_SEARCH in suspect.attacks else suspect.servers
    reason = " ".join(suspect.reasons)
    ecs: dict[str, Any] = {
        "event": {
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "dataset": "dsmeans.botnet",
            "reason": reason,
            "risk_score": suspect.score,
        },
        "observer": {"name": suspect.site, "product": "dsmeans", "type": "ids"},
        "source": {"ip": suspect.host},
        "tags": suspect.attacks,
    }
    for server in suspect.servers[:1]:
        address, _, service = server.partition(" ")
        transport, _, port = service.partition("/")
        ecs["destination"] = {"ip": address} | ({"port": int(port)} if port else {})
        ecs["network"] = {"transport": transport}
    return Notice(
        kind="suspect",
        subject=suspect.host,
        facts=frozenset((*suspect.attacks, *servers)),
        message=f"{suspect.host} behaves like a bot. {reason}",
        details=msgspec.to_builtins(suspect),
        ecs=ecs,
    )
