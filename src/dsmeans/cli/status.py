"""`dsmeans status`: ask a running node how the consortium is doing."""

import time
from typing import Any

from dsmeans.cli import options
from dsmeans.cli.node import Site
from dsmeans.cli.printing import plain, print_clusters, print_json, print_table
from dsmeans.durations import roughly
from dsmeans.words import counted

_GAPS_SHOWN = 5  # `--json` has them all.


def status(site: Site, json: options.Json = False) -> None:
    """Show the clusters, who contributed, whether the sites agree, and the rows withheld."""
    from dsmeans.node.api.client import Client
    from dsmeans.node.config.folder import SiteFolder

    client = Client(SiteFolder(site))
    found = client.status()
    if json:
        print_json(found)
        return
    print(_headline(found), end="\n\n")
    if found["model_hash"] is not None:
        from dsmeans.clustering.model import Model

        print_clusters(Model.from_bytes(client.request("/model")))
        print()
    headers = ["site", "rows", "latest rows", "last heard", "model"]
    print_table(headers, [_site_row(entry, found) for entry in found["sites"]], left=[0, 4])
    print(f"\n{_rows_line(found)}")
    if found.get("alerts") and not found["rows"]["received"]:
        print("Flows become rows as an epoch ends. Alerts do not wait for that.")
    for gap in found["gaps"][-_GAPS_SHOWN:]:
        print(plain(f"Gap in {gap['source']} at {clock(gap['time'])}: {gap['reason']}"))
    if alerts := found.get("alerts"):
        print(f"It has raised {counted(alerts['raised'], 'alert')}. Open now: {alerts['open']:,}.")
        for alert in alerts["latest"]:
            print(plain(f"Alert at {clock(alert['time'])}: {alert['message']}"))
    if kept := found["kept_ids"]:
        print(f"Note: {counted(len(kept), 'cluster')} kept from earlier, as few rows have come")
    if found["doubt"]:
        print(f"Note: {found['doubt']}")
    for problem in found["problems"]:
        print(plain(f"Problem: {problem}"))


def clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def _headline(found: dict[str, Any]) -> str:
    if found["model_hash"] is None:
        return "No model yet: one follows the first epoch with enough rows."
    agreeing = sum(bool(site["agrees"]) for site in found["sites"])
    verdict = "agreed" if found["agreed"] else "not agreed"
    expired = ", and have all left the window" if found["model_expired"] else ""
    return (
        f"{counted(found['n_clusters'], 'cluster')}, {verdict}: "
        f"{agreeing} of {counted(len(found['sites']), 'site')} hold model {found['model_hash']}.\n"
        f"Its newest rows came {_ago(found['model_age_seconds'])}{expired}. "
        f"It has rows of {len(found['contributors'])} of the sites{_own_share(found['coverage'])}."
    )


def _own_share(coverage: float | None) -> str:
    return "" if coverage is None else f", and {coverage:.0%} of this site's in the window"


def _site_row(site: dict[str, Any], found: dict[str, Any]) -> list[str]:
    latest = site["last_epoch"]
    age = None if latest is None else found["time"] - (latest + 1) * found["epoch_seconds"]
    if site["name"] == found["site"]:
        heard, model = "-", "this site"
    else:
        heard = _ago(site["seconds_since_contact"])
        model = {True: "same", False: "differs", None: "not in direct contact"}[site["agrees"]]
        model = "out of contact" if site["lost"] else model
    rows = "some" if site["rows"] is None else f"{site['rows']:,}"
    return [site["name"], rows, _ago(age), heard, model]


def _ago(seconds: float | None) -> str:
    return "-" if seconds is None else f"{roughly(max(seconds, 0))} ago"


def _rows_line(found: dict[str, Any]) -> str:
    rows = found["rows"]
    withheld = rows["waiting"] + rows["expired"]
    skipped = f" It skipped {counted(rows['skipped'], 'unusable line')}." if rows["skipped"] else ""
    if rows["too_old"] or rows["from_future"]:
        skipped += (
            f" It left out {counted(rows['too_old'], 'row')} older than the window, and"
            f" {rows['from_future']:,} from the future. A time with no zone counts as UTC."
        )
    form = "masked sums for noisy cells" if found["protocol"] == "sums" else "noisy cells"
    return (
        f"This site took {counted(rows['received'], 'row')}, released {rows['released']:,} in "
        f"{form} of at least {found['min_rows']}, and withheld {withheld:,} "
        f"({rows['waiting']:,} waiting, {rows['expired']:,} for good).{skipped}"
    )
