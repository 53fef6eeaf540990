import base64
import gzip
import http.client
import io
import json
from contextlib import closing

import polars as pl
import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from dsmeans.clustering.model import Model
from dsmeans.node.api.client import ApiError
from dsmeans.node.api.guard import api_token
from dsmeans.node.config.address import Address
from dsmeans.node.view import Page
from dsmeans.tables import request
from tests.node.harness import CHARTER, GROUP_ROWS, Threads, group

NAME = 'a "b" <c>'
GZIP = {"Content_Encoding": "gzip"}
PACKED = gzip.compress(b"x,y\n" + b"".join(b"%d,%d\n" % (n, n * n) for n in range(5_000)), mtime=0)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Threads(tmp_path_factory.mktemp("api"), CHARTER) as nodes:
        nodes.join(NAME, listens=False)
        page = Page("text/plain", lambda view: f"{view.status.site}: {view.cells.n_columns}")
        nodes.launch(NAME, pages={"/": page})
        nodes.client(NAME).post_rows(group(0, 3))
        nodes.agree_on(2 * GROUP_ROWS)
        yield nodes.client(NAME)


@pytest.fixture
def nodes(tmp_path):
    with Threads(tmp_path, replace(CHARTER, entity="host")) as consortium:
        consortium.join("a", listens=False)
        yield consortium


def ask(client, path, body=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(http.client.HTTPConnection(*client.address)) as connection:
        connection.request("GET" if body is None else "POST", path, body, named)
        response = connection.getresponse()
        return response.status, response.read()


def received(client):
    return client.status()["rows"]["received"]


def test_every_format_is_taken(client):
    frame = pl.read_csv(group(0)).select("y", "x", note=pl.lit("text"))
    arrow = io.BytesIO()
    frame.write_ipc_stream(arrow)
    before = received(client)
    for body in (frame.write_csv().encode(), frame.write_ndjson().encode(), arrow.getvalue()):
        assert client.post_rows(body) == {"rows": GROUP_ROWS, "skipped": 0}
    assert (
        ask(client, "/rows", b"".join(map(gzip.compress, (group(0)[:99], group(0)[99:]))), **GZIP)[
            0
        ]
        == 200
    )
    assert received(client) == before + 4 * GROUP_ROWS


def test_a_retry_counts_once(client):
    before = received(client)
    assert client.post_rows(group(0), key="k") == client.post_rows(group(0), key="k")
    with pytest.raises(ApiError, match="already used"):
        client.post_rows(group(3), key="k")
    assert received(client) == before + GROUP_ROWS


def test_bad_rows_are_counted_and_named(client):
    answer = client.post_rows(b"x,y\n40,0\n?,n/a\n")
    assert (answer["rows"], answer["skipped"]) == (1, 1)
    assert "line 3" in answer["note"]
    assert client.post_rows(b"x,y\n40,0\n40,\n")["incomplete"] == "1 row with gaps, in 'y' (1)"


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"x,z\n1,2\n", {}, 400, "'y'"),
        (b"x,y\nnan,?\n", {}, 400, "no usable row"),
        (b"\xff\xff\xff\xff\x10\x00\x00\x00broken arrow", {}, 400, "cut short"),
        (PACKED[: len(PACKED) // 2], GZIP, 400, "cut short"),
        (PACKED[:-4], GZIP, 400, "cut short"),
        (PACKED + PACKED[:99], GZIP, 400, "cut short"),
        (PACKED[:-8] + bytes(8), GZIP, 400, "damaged"),
        (PACKED, {}, 400, "Content-Encoding: gzip"),
        (PACKED, {"Content_Encoding": "br"}, 400, "use gzip"),
        (gzip.compress(b"\n" * 10_000_000, mtime=0), GZIP, 413, "2,000,000 rows or lines"),
        (gzip.compress(bytes(1 << 24), mtime=0) * 17, GZIP, 413, "256 MB once unpacked"),
        (b"", {"Content_Length": str(request.MAX_BYTES + 1)}, 413, "at most"),
        (b"x,y\n1,2\n", {"Idempotency_Key": "k" * 999}, 400, "Idempotency-Key"),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_bad_requests_take_nothing(client, body, headers, status, words):
    before = received(client)
    found, answer = ask(client, "/rows", body, **headers)
    assert found == status and words in json.loads(answer)["error"]
    assert received(client) == before


def test_labels_line_up_with_the_rows_sent(client):
    answer = json.loads(client.request("/predict", b"y,x\n0,40\n,?\n17,-36\n900,900\n"))
    model = Model.from_bytes(client.request("/model"))
    expected = model.predict([[40.0, 0.0], [-36.0, 17.0]]).tolist()
    assert answer["cluster"][:3] == [expected[0], None, expected[1]] and len(set(expected)) == 2
    assert answer["outlier_score"][3] > answer["outlier_score"][0]


def test_events_can_be_read_on_from_a_number(client):
    events = json.loads(client.request("/events"))["events"]
    assert [(event["number"], event["kind"]) for event in events[:2]] == [(1, "born"), (2, "born")]
    assert json.loads(client.request("/events?after=1"))["events"][0] == events[1]
    assert ask(client, "/events?after=x")[0] == 400


def test_metrics_health_and_pages(client):
    families = text_string_to_metric_families(client.request("/metrics").decode())
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["dsmeans_rows_received_total"].value == received(client)
    assert samples["dsmeans_site_rows"].labels == {"site": NAME}
    assert ask(client, "/healthz")[0] == 200
    assert client.request("/").decode() == f"{NAME}: 2"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://pages.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
def test_foreign_pages_can_neither_read_nor_write(client, headers):
    assert ask(client, "/status", **headers)[0] == 403
    assert ask(client, "/rows", group(0), **headers)[0] == 403


def test_its_own_page_and_a_followed_link_are_answered(client):
    assert ask(client, "/status", Origin=f"http://{client.address}")[0] == 200
    assert ask(client, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200


def test_off_loopback_a_token_is_made_and_then_demanded(nodes):
    folder, client = nodes.folder("a"), nodes.client("a")
    assert api_token(folder, Address("127.0.0.1", 0)) is None
    token = api_token(folder, Address("0.0.0.0", 0))
    assert folder.token.stat().st_mode & 0o077 == 0
    nodes.launch("a")
    basic = base64.b64encode(f"anyone:{token}".encode()).decode()
    offers = ["", "Bearer wrong", "Basic ?", "Bearer é", f"Bearer {token}", f"Basic {basic}"]
    assert [ask(client, "/status", Authorization=o)[0] for o in offers] == [401] * 4 + [200] * 2
    assert ask(client, "/healthz")[0] == 200


def test_with_an_entity_column_an_entity_counts_as_one_row(nodes):
    nodes.launch("a")
    client = nodes.client("a")
    assert ask(client, "/model")[0] == 503
    frame = pl.read_csv(group(0, 3)).with_row_index()
    host = pl.when(pl.col("index") < GROUP_ROWS).then(pl.col("index")).otherwise(999)
    client.post_rows(frame.with_columns(host=host).write_csv().encode())
    assert nodes.agree_on(GROUP_ROWS + 1)["rows"]["released"] == 2 * GROUP_ROWS
