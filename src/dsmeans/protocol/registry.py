"""The protocols, by the names that users choose them by."""

from dsmeans.protocol.digest.site import DigestSite
from dsmeans.protocol.paper.site import PaperSite
from dsmeans.protocol.site import Site
from dsmeans.protocol.sums.site import SumsSite

PROTOCOLS: dict[str, type[Site]] = {"sums": SumsSite, "digest": DigestSite, "paper": PaperSite}
