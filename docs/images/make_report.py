"""Draw report.png: the top of a report on generated customers. It needs `chromium` on PATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from dsmeans.clustering.columns import Column
from dsmeans.clustering.fit import fit_rows
from dsmeans.report.fitted import model_page
from dsmeans.report.page import save

COLUMNS = [Column("age"), Column("yearly spend", log=True)]
# Rows, then the mean and spread of age, then the median of spend and the spread of its logarithm.
GROUPS = [
    (31_000, 44, 3.2, 1_100, 0.24),
    (22_000, 25, 2.0, 330, 0.27),
    (17_000, 66, 3.0, 420, 0.24),
    (13_000, 30, 2.2, 5_200, 0.22),
    (10_500, 58, 3.2, 7_500, 0.24),
    (6_500, 47, 2.2, 130, 0.2),
]
QUIET = [
    f"--disable-{part}" for part in ("background-networking", "component-update", "sync", "quic")
]
# A lower map and no prose, so that the picture fits the first screen of the README.
COMPACT = "#map :is(h2, .lede, .controls, .caption) { display: none } #map { margin-top: 14px }"
COMPACT += " #map .chart { height: 340px }"


def customers() -> np.ndarray:
    rng = np.random.default_rng(0)
    groups = [
        np.c_[rng.normal(age, age_spread, n), rng.lognormal(np.log(spend), spend_spread, n)]
        for n, age, age_spread, spend, spend_spread in GROUPS
    ]
    return rng.permutation(np.vstack(groups))


def main() -> None:
    fit = fit_rows(customers(), columns=COLUMNS)
    html = model_page(fit.model, fit.cells, source="generated customers", criterion="valley")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "report.html"
        save(html.replace("</style>", COMPACT + "</style>", 1), path)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1100, "height": 1200})
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready")
        bottom = page.locator("#map").evaluate("map => map.getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": 1100, "height": bottom + 28}
        page.screenshot(path=Path(__file__).with_name("report.png"), clip=clip)


if __name__ == "__main__":
    main()
