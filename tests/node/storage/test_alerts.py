import json

import pytest

from dsmeans.clustering.model.lineage import Event
from dsmeans.errors import InputError
from dsmeans.node.storage import alerts as storage
from dsmeans.node.storage.alerts import AlertLog
from dsmeans.node.view import Notice, Snapshot


def notice(subject, *facts):
    ecs = {"source": {"ip": subject}, "event": {"type": ["info"]}}
    return Notice(
        kind="suspect", subject=subject, facts=frozenset(facts), message="a\nb", details={}, ecs=ecs
    )


def opened(folder, history=()):
    return AlertLog(folder / "alerts.sqlite", folder / "alerts.jsonl", lambda: history, 100)


def told(folder):
    return [json.loads(line) for line in (folder / "alerts.jsonl").read_bytes().splitlines()]


def test_only_news_is_told_whatever_restarts(tmp_path):
    looks = [["scan"], ["scan"], ["scan", "spam"], ["spam"], None, ["scan"]]
    for now, facts in enumerate(looks, 1):
        opened(tmp_path).update([notice("a", *facts)] if facts else [], 0, now)
    first, second = opened(tmp_path).among(list, 0)
    assert [(e["change"], e["time"]) for e in (first, second)] == [("new", 1), ("changed", 3)]
    assert first["subject_id"] == second["subject_id"]
    assert [line["event"]["id"] for line in told(tmp_path)] == [first["id"], second["id"]]
    assert told(tmp_path)[0]["@timestamp"] == "1970-01-01T00:00:01Z"
    assert told(tmp_path)[0]["event"].items() >= {"kind": "alert", "type": ["info"]}.items()


def test_a_subject_is_new_again_after_a_long_absence_but_not_after_a_long_stop(tmp_path):
    log = opened(tmp_path)
    for now, present, expected in [
        (1, 1, (1, 1)),
        (500, 1, (1, 1)),
        (501, 0, (1, 0)),
        (700, 1, (2, 1)),
    ]:
        log.update([notice("a")] * present, 0, now)
        assert (log.status.raised, log.status.open) == expected


@pytest.mark.parametrize("share", [0, 0.2, 0.5, 0.7, 1])
def test_a_crash_while_appending_loses_and_repeats_nothing(tmp_path, monkeypatch, share):
    def crash(path, lines):
        with path.open("ab") as file:
            file.write(lines[: int(share * len(lines))])
        raise OSError

    log = opened(tmp_path)
    log.update([notice("a")], 0, 1)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(storage, "_append_once", crash)
        log.update([notice(name) for name in "abc"], 0, 2)
    opened(tmp_path).update([notice(name) for name in "abcd"], 0, 3)
    assert [line["source"]["ip"] for line in told(tmp_path)] == [*"abcd"]


def test_the_file_may_be_rotated(tmp_path):
    log = opened(tmp_path)
    log.update([notice("a")], 0, 1)
    (tmp_path / "alerts.jsonl").rename(tmp_path / "old")
    log.update([notice("a"), notice("b")], 0, 2)
    assert [line["source"]["ip"] for line in told(tmp_path)] == ["b"]


def test_alerts_and_the_clusters_events_share_one_numbering(tmp_path):
    history, seen = [], []
    log = opened(tmp_path, history)

    def events():
        return [{"number": n + 1, "kind": "born"} for n in range(len(history))]

    for step in "AEEABE":
        if step == "E":
            history.append(Snapshot(0, 0, {}, (Event("born", 0),), len(history)))
        else:
            log.update([notice(f"{step}{len(seen)}")], 0, 1)
        seen += log.among(events, seen[-1]["number"] if seen else 0)
    assert [event["number"] for event in seen] == [1, 2, 3, 4, 5, 6]
    assert [event["kind"][0] for event in seen] == [*"sbbssb"]
    assert log.among(events, 0) == seen
    assert log.among(events, 10**30) == []


def test_unusable_files_are_named(tmp_path):
    (tmp_path / "alerts.sqlite").write_text("no database" * 99)
    with pytest.raises(InputError, match=r"cannot use .*alerts\.sqlite"):
        opened(tmp_path)
    with pytest.raises(InputError, match="cannot write alerts to"):
        AlertLog(tmp_path / "new.sqlite", tmp_path / "none" / "out", tuple, 100)
