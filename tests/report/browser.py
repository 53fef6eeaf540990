"""A tab of headless Chromium that notes all that goes wrong in it."""

import os
import shutil

import pytest

QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 375, "height": 740}
# Only a test that fails waits this long, but a busy machine must not make one fail.
PATIENCE_MS = 120_000


def program(*names):
    """The path of the first that is installed. Without any a test is skipped, or in CI fails."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"there is no {names[0]} on PATH")


class Tab:
    def __init__(self, browser, folder, **device):
        self.errors, self.outside_requests = [], []
        self._folder, self._home = folder, None
        self.page = browser.new_context(**{"viewport": DESKTOP} | device).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("console", self._note_message)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", self._note_dialog)
        self.page.route("**/*", self._route)

    def show(self, html, ready="body.ready"):
        path = self._folder / "page.html"
        path.write_text(html, encoding="utf-8")
        return self.visit(path.as_uri(), ready)

    def visit(self, address, ready="body.ready"):
        self._home = address
        self.page.goto(address)
        self.page.wait_for_selector(ready)
        return self.page

    def fits_a_phone(self):
        """Charts shrink a moment after the window does."""
        self.page.set_viewport_size(PHONE)
        self.page.wait_for_function(
            f"() => document.documentElement.scrollWidth <= {PHONE['width']}"
        )
        return True

    def leave(self):
        """For a page whose node has gone: the browser logs each request that fails."""
        self.page.goto("about:blank")
        self.errors[:] = [e for e in self.errors if not e.startswith("Failed to load resource")]

    def _route(self, route):
        if route.request.url.startswith(self._home):
            route.continue_()
        else:
            self.outside_requests.append(route.request.url)
            route.abort()

    def _note_message(self, message):
        if message.type == "error":
            self.errors.append(message.text)

    def _note_dialog(self, dialog):
        self.errors.append(f"a script opened a dialog: {dialog.message}")
        dialog.dismiss()


def on_map(page, expression):
    return page.locator("#map .js-plotly-plot").evaluate(f"plot => {expression}")


def ranges(page):
    return on_map(page, "[plot.layout.xaxis.range, plot.layout.yaxis.range]")


def pixel_of(page, x, y):
    """Where in the window a point of the map is."""
    area = page.locator("#map .nsewdrag")
    area.scroll_into_view_if_needed()
    box, ((left, right), (bottom, top)) = area.bounding_box(), ranges(page)
    return (
        box["x"] + box["width"] * (x - left) / (right - left),
        box["y"] + box["height"] * (top - y) / (top - bottom),
    )


def wait_for_move(page, before):
    low = "document.querySelector('#map .js-plotly-plot').layout.xaxis.range[0]"
    page.wait_for_function(f"before => {low} != before", arg=before[0][0])
    return ranges(page)


def zoom(page, low=0.2, high=0.8):
    """Drag over the part of the map between these shares of its width and height."""
    before = ranges(page)
    start, end = (pixel_of(page, *(a + at * (b - a) for a, b in before)) for at in (low, high))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    return wait_for_move(page, before)


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def numbers(page, selector):
    return [float(text.replace(",", "").replace("−", "-")) for text in texts(page, selector)]
