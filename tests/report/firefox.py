"""A tab of headless Firefox, driven by WebDriver BiDi. Playwright needs a build of its own."""

import asyncio
import json
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import aiohttp

from tests.report.browser import PATIENCE_MS, program

# It would look for updates and report home. Pages on 127.0.0.1 need no name looked up.
OFFLINE = 'user_pref("network.dns.disabled", true);\n'


@contextmanager
def open_firefox(profile):
    command = [program("firefox-esr", "firefox"), "--headless", "--remote-debugging-port=0"]
    (profile / "user.js").write_text(OFFLINE)
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen([*command, "--profile", profile], **quiet))
        stack.callback(process.terminate)
        run = stack.enter_context(asyncio.Runner()).run
        server = until(lambda: _read_json(profile / "WebDriverBiDiServer.json"))
        session, socket = run(_connect(f"ws://127.0.0.1:{server['ws_port']}/session"))
        stack.callback(lambda: run(session.close()))
        yield Firefox(socket, run)


def until(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def _read_json(path):
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_text())


async def _connect(address):
    session = aiohttp.ClientSession()
    return session, await session.ws_connect(address, max_msg_size=0)


class Firefox:
    def __init__(self, socket, run):
        self.errors = []
        self._socket, self._run, self._sent = socket, run, 0
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def visit(self, address):
        self._send("browsingContext.navigate", context=self._tab, url=address, wait="complete")
        self.wait_for("document.querySelector('body.ready') != null")

    def resize(self, viewport):
        self._send("browsingContext.setViewport", context=self._tab, viewport=viewport)

    def evaluate(self, expression):
        source, target = f"JSON.stringify(({expression}) ?? null)", {"context": self._tab}
        answer = self._send("script.evaluate", expression=source, target=target, awaitPromise=False)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, expression):
        return until(lambda: self.evaluate(expression))

    def drag(self, start, end):
        start, end = (
            {"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end)
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [start, down, end, up]}
        self._send("input.performActions", context=self._tab, actions=[mouse])

    def _send(self, method, **params):
        self._sent += 1
        self._run(self._socket.send_json({"id": self._sent, "method": method, "params": params}))
        while True:
            message = self._run(self._socket.receive_json(timeout=PATIENCE_MS / 1000))
            if message.get("id") == self._sent:
                assert message["type"] == "success", message
                return message["result"]
            if message.get("params", {}).get("level") == "error":
                self.errors.append(message["params"]["text"])
