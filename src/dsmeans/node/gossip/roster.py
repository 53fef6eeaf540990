"""Who the members are right now, as the consortium's file says."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from dsmeans.errors import InputError
from dsmeans.node.config.address import Address
from dsmeans.node.config.consortium import Charter, Consortium, read_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.identity import Certificate, load_key
from dsmeans.node.problems import Problems

POLL_SECONDS = 0.5
# Time enough to pass a renewed certificate round several organizations.
EXPIRY_WARNING_SECONDS = 30 * 86_400

NO_ADDRESS = "no member has an address, so none can be called; join one again with --address"


@dataclass(frozen=True)
class Roster:
    site: str
    certificates: dict[str, Certificate]
    addresses: dict[str, Address]

    @classmethod
    def of(cls, consortium: Consortium, site: str, *, needs_mask_keys: bool = False) -> "Roster":
        certificates = consortium.roster()
        keyless = [name for name, certificate in certificates.items() if not certificate.mask_key]
        if keyless and (needs_mask_keys or consortium.protocol == "sums"):
            raise InputError(
                f"the certificate of {keyless[0]!r} has no key for the sums protocol or a study; "
                "upgrade dsmeans at that site, and run `dsmeans join` there again"
            )
        return cls(site, certificates, consortium.addresses())

    @property
    def peers(self) -> list[str]:
        return [name for name in self.certificates if name != self.site]

    def name_of(self, der: bytes | None) -> str | None:
        return next((name for name, c in self.certificates.items() if c.der == der), None)

    def check_own_entry(self, folder: SiteFolder) -> None:
        listed = self.certificates.get(self.site)
        if listed is None:
            raise InputError(f"the roster does not list this site, {self.site!r}")
        own = Certificate(folder.certificate.read_text())
        if own.der != listed.der or load_key(folder.key).public_key() != listed.key:
            raise InputError(
                f"the roster's certificate for {self.site!r} is not the one in {folder.path}; "
                "`dsmeans join` enters it again"
            )

    def expiry(self, name: str, now: float) -> str | None:
        """A message if that member's certificate has expired."""
        certificate = self.certificates[name]
        return self._expiry_text(name, "expired") if certificate.has_expired(now) else None

    def expiry_warning(self, name: str, now: float) -> str | None:
        soon = self.certificates[name].has_expired(now + EXPIRY_WARNING_SECONDS)
        return self.expiry(name, now) or (self._expiry_text(name, "expires") if soon else None)

    def _expiry_text(self, name: str, verb: str) -> str:
        return (
            f"the certificate of {name} {verb} on {self.certificates[name].expires:%Y-%m-%d}; "
            "running `dsmeans join` again there renews it"
        )


async def watch_roster(
    path: Path, folder: SiteFolder, charter: Charter, roster: Roster, problems: Problems
) -> AsyncIterator[Roster]:
    """Yields the roster whenever it has changed. A broken file changes nothing."""
    subject = path.name
    applied = seen = None
    while True:
        problems.update("certificate", roster.expiry_warning(roster.site, time.time()))
        problems.update("roster", NO_ADDRESS if roster.peers and not roster.addresses else None)
        await asyncio.sleep(POLL_SECONDS)
        try:
            # A file that is being copied into place can look like a shorter roster: let it rest.
            before, seen = seen, await asyncio.to_thread(path.read_bytes)
            if seen != before or seen == applied:
                continue
            applied = seen
            consortium = await asyncio.to_thread(read_consortium, path)
            earlier, roster = roster, Roster.of(consortium, roster.site)
        except (InputError, OSError) as error:
            applied = None
            problems.report(subject, f"{error}; the roster stays as it was")
            continue
        try:
            roster.check_own_entry(folder)
            if changed := consortium.charter.differences(charter, "in the file", "in this node"):
                raise InputError(f"{changed}; restart the node with --start-over to take that")
            problems.clear(subject)
        except (InputError, OSError) as error:
            problems.report(subject, str(error))
        if roster != earlier:
            yield roster
