"""The API and its page behind nginx, with TLS and a token, set up as docs/node.md says."""

import json
import re
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from dsmeans.node.demo.processes import free_address
from dsmeans.report.dashboard import dashboard_pages
from tests.node.harness import CHARTER, GROUP_ROWS, Threads, group
from tests.report.browser import program

MANUAL = Path(__file__).parents[2] / "docs" / "node.md"
TOKEN = "a-token-for-this-test"
CERTIFY = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=proxy"
    " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
)
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server { listen %s ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem; %s }
}
"""


class Proxied:
    def __init__(self, nodes, address):
        self.nodes, self.home = nodes, f"https://{address}/dsmeans/"
        trust = ssl.create_default_context(cafile=nodes.root / "certificate.pem")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        self._open = urllib.request.build_opener(*handlers).open

    def ask(self, path, body=None, token=TOKEN, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            with self._open(urllib.request.Request(self.home + path, body, headers)) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            return error.code


def is_listening(address):
    with suppress(ConnectionError), socket.create_connection(address.split(":")):
        return True
    return False


@pytest.fixture
def proxied(tmp_path):
    nginx, address = program("nginx", "/usr/sbin/nginx"), free_address()
    subprocess.run([program("openssl"), *CERTIFY.split()], cwd=tmp_path, check=True)
    with Threads(tmp_path, CHARTER) as nodes, ExitStack() as stack:
        nodes.join("north")
        nodes.folder("north").token.touch(0o600)
        nodes.folder("north").token.write_text(TOKEN)
        nodes.launch("north", pages=dashboard_pages())
        location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.S)[1]
        location = re.sub(r"127\.0\.0\.1:\d+", str(nodes.client("north").address), location)
        (tmp_path / "nginx.conf").write_text(CONFIG % (address, location))
        command = [nginx, "-p", tmp_path, "-c", tmp_path / "nginx.conf", "-e", "stderr"]
        stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        nodes.wait_for(lambda: is_listening(address), "nginx")
        yield Proxied(nodes, address)


def test_the_api_takes_the_token_and_nothing_else(proxied):
    rows = group(0, 2)
    assert proxied.ask("healthz", token=None) == {"healthy": True}
    for token in (None, "another"):
        assert proxied.ask("status", token=token) == proxied.ask("rows", rows, token) == 401
    assert proxied.ask("rows", rows, Origin="https://elsewhere.example") == 403

    # More than nginx takes by default, and from the node's own page.
    large = rows + rows.partition(b"\n")[2] * 499
    assert len(large) > 1 << 20
    origin = proxied.home.removesuffix("/dsmeans/")
    assert proxied.ask("rows", large, Origin=origin) == {"rows": 1000 * GROUP_ROWS, "skipped": 0}
    proxied.nodes.wait_for(lambda: proxied.ask("status")["n_clusters"] == 2, "a model")
    assert len(set(proxied.ask("predict", rows)["cluster"])) == 2


def test_the_dashboard_takes_the_token_as_a_password(proxied, open_tab):
    login = {"username": "anyone", "password": TOKEN}
    tab = open_tab(http_credentials=login, ignore_https_errors=True)
    page = tab.visit(proxied.home)
    assert f"{proxied.home}rows" in page.inner_text("#first-rows")
    proxied.ask("rows", group(0, 2))
    page.wait_for_selector("h1:has-text('2 clusters')")
    assert page.is_hidden("#offline")

    proxied.nodes.kill("north")
    page.wait_for_selector("#offline >> text=does not answer")
    tab.leave()
