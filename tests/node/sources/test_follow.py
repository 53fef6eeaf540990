import gzip
import itertools
import json
import math
import os
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.errors import InputError
from dsmeans.node.sources import follow
from dsmeans.node.sources.follow import FollowedFile
from dsmeans.node.sources.lines import BLOCK_BYTES, HEAD_BYTES
from dsmeans.node.sources.source import AT_END, Rows
from tests.node.sources.reading import HEADER, PARSER, Reading, lines

_clock = itertools.count(1_000_000)


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)
    os.utime(path, (next(_clock),) * 2)


def rotate(path, *, copy=False):
    """As logrotate does."""
    for old in sorted(path.parent.glob(f"{path.name}.*"), key=lambda p: -int(p.suffix[1:])):
        old.rename(old.with_suffix(f".{int(old.suffix[1:]) + 1}"))
    (shutil.copy2 if copy else shutil.move)(path, f"{path}.1")
    path.write_text("")


@pytest.fixture
def path(tmp_path):
    append(tmp_path / "rows.csv", HEADER + lines(1, 2))
    return tmp_path / "rows.csv"


@pytest.fixture
def reading(path):
    started = Reading(FollowedFile(path, PARSER))
    assert started.drain() == [1, 2]
    yield started
    started.steps.close()


def test_half_a_line_waits_for_its_end(path, reading):
    append(path, "17,3")
    assert reading.drain() == [1, 2]
    append(path, "4\n")
    reading.restart()
    assert reading.drain() == [1, 2, 34]


def test_bad_lines_are_skipped_and_counted(path, reading):
    append(path, "oops,x\n\n" + lines(3) + "?,nan\n")
    assert (reading.drain(), reading.skipped) == ([1, 2, 3], 2)


def test_an_endless_line_is_passed_over_and_reported(path, reading):
    append(path, "9" * (BLOCK_BYTES + 5))
    reading.drain()
    append(path, "1,7\n" + lines(3))
    assert reading.drain() == [1, 2, 3]
    assert len(reading.gaps) == 1


def test_the_old_file_is_read_until_the_writer_moves_on(path, reading):
    rotate(path)
    reading.drain()
    append(path.with_suffix(".csv.1"), lines(3).rstrip())
    append(path, '{"n": 4, "half": 2}\n')
    assert (reading.drain(), reading.gaps) == ([1, 2, 3, 4], [])


def test_truncation_is_noticed_even_if_the_file_has_grown_past_the_old_place(path, reading):
    path.write_text(HEADER + lines(5, 6, 7, 8))
    assert reading.drain() == [1, 2, 5, 6, 7, 8]
    assert "truncated" in reading.gaps[0]


def test_a_file_replaced_by_a_longer_copy_is_not_read_twice(path, reading):
    copy = path.with_name(".partial")
    append(copy, path.read_text() + lines(3))
    copy.replace(path)
    assert (reading.drain(), reading.gaps) == ([1, 2, 3], [])


def test_neighbours_with_similar_names_are_left_alone(path, reading):
    rotate(path)
    for name in ("rows2.csv", "rows.csv.bak", "rows-labels.csv"):
        append(path.with_name(name), HEADER + lines(99))
    append(path, HEADER + lines(3))
    assert reading.drain() == [1, 2, 3]


def test_a_link_that_moves_to_each_new_file(tmp_path):
    link = tmp_path / "current"
    reading = Reading(FollowedFile(link, PARSER))
    for day in (1, 2):
        append(tmp_path / f"day{day}.csv", HEADER + lines(day))
        link.unlink(missing_ok=True)
        link.symlink_to(f"day{day}.csv")
        reading.drain()
    assert (reading.numbers, reading.gaps) == ([1, 2], [])


def test_a_count_of_rotations_may_gain_a_digit(path, reading):
    for count in (999, 1000):
        path.rename(f"{path}.{count}")
        append(path, HEADER + lines(count))
    reading.restart()
    assert (reading.drain(), reading.gaps) == ([1, 2, 999, 1000], [])


def test_a_rotation_just_as_the_next_file_is_opened_loses_nothing(path, reading, monkeypatch):
    def rotate_first(name):
        monkeypatch.undo()
        rotate(path)
        append(path, HEADER + lines(4))
        return follow.Log(name)

    rotate(path)
    append(path, HEADER + lines(3))
    monkeypatch.setattr(follow, "_open", rotate_first)
    assert (reading.drain(), reading.gaps) == ([1, 2, 3, 4], [])


def test_resuming_at_the_end(path):
    append(path, "1.5,")
    reading = Reading(FollowedFile(path, PARSER), AT_END)
    reading.drain()
    append(path, "3\n" + lines(4))
    assert reading.drain() == [4]
    assert "passed over" in reading.gaps[0]


def test_a_missing_column_stalls_the_file_where_it_is(tmp_path):
    append(tmp_path / "rows.csv", "half,other\n1,2\n")
    reading = Reading(FollowedFile(tmp_path / "rows.csv", PARSER))
    with pytest.raises(InputError, match="'n'"):
        reading.drain()
    assert reading.numbers == []


def test_lines_that_a_parser_holds_back_are_read_again_after_a_crash(path):
    class Pairs:
        held, header = (), b""

        def begin(self, head):
            pass

        def parse(self, block, now):
            self.held += tuple(block.replace(HEADER.encode(), b"").splitlines())
            if not self.held or len(self.held) % 2:
                return None
            held, self.held = self.held, ()
            return Rows(np.array([[float(line.split(b",")[1])] for line in held]))

    reading = Reading(FollowedFile(path, Pairs))
    reading.drain()
    append(path, lines(3))
    assert reading.drain() == [1, 2]
    reading.restart()
    append(path, lines(4))
    assert reading.drain() == [1, 2, 3, 4]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(["write", "read", "crash", "rotate"]), max_size=14), st.booleans())
def test_each_row_is_read_once_and_in_order(tmp_path_factory, actions, copy):
    path = tmp_path_factory.mktemp("log") / "rows.csv"
    append(path, HEADER + lines(0))
    reading, written = Reading(FollowedFile(path, PARSER)), 1
    reading.drain()
    for action in [*actions, "write", "read"]:
        if action == "write":
            append(path, ("" if path.stat().st_size else HEADER) + lines(written))
            written += 1
        elif action == "rotate":
            rotate(path, copy=copy)
        else:
            reading.drain() if action == "read" else reading.restart()
    reading.steps.close()
    assert (reading.numbers, reading.gaps) == (list(range(written)), [])


@pytest.mark.parametrize(
    ("log", "rotated", "neighbours"),
    [
        ("web1.csv", "web1.csv.1", ["web10.csv", "web10.csv.1", "web1-2.csv", "web1.csv2"]),
        ("web1.csv", "web1.1.csv", ["web10.1.csv", "web1-2.csv"]),
        ("web.csv", "web-20240101.csv", ["web-2.csv", "web2-20240102.csv"]),
        ("web", None, ["web-2", "web2.1", "web_2"]),
    ],
)
@pytest.mark.parametrize("before", [(), (1,)])
def test_only_a_logs_own_rotations_are_read(tmp_path, log, rotated, neighbours, before):
    append(path := tmp_path / log, HEADER + lines(*before))
    reading = Reading(FollowedFile(path, PARSER))
    reading.drain()
    path.rename(tmp_path / (rotated or "elsewhere"))
    for name in neighbours:
        append(tmp_path / name, HEADER + lines(99))
    append(path, HEADER + lines(3))
    reading.restart()
    assert reading.drain() == [*before, 3]
    assert not (rotated and reading.gaps)


@pytest.mark.parametrize(
    "names", [("rows.2.csv", "rows.1.csv"), ("rows.csv-2023", "rows.csv-2024")]
)
def test_rotations_in_one_tick_of_the_clock_are_ordered_by_name(path, reading, names):
    path.rename(path.with_name(names[0]))
    append(path.with_name(names[1]), HEADER + lines(3))
    append(path, HEADER + lines(4))
    for name in names:
        os.utime(path.with_name(name), (2_000_000, 2_000_000))
    assert (reading.drain(), reading.gaps) == ([1, 2, 3, 4], [])


def compress(path):
    packed = path.with_name(f"{path.name}.gz")
    packed.write_bytes(gzip.compress(path.read_bytes()))
    shutil.copystat(path, packed)
    path.unlink()


@pytest.mark.parametrize("down", [False, True])
def test_a_compressed_rotation_is_named_and_the_plain_ones_are_read(path, reading, down):
    for number in (3, 4, 5):
        rotate(path)
        append(path, HEADER + lines(number))
    for number in (2, 3):
        compress(path.with_name(f"rows.csv.{number}"))
    if down:
        reading.restart()
    assert reading.drain() == [1, 2, 4, 5]
    assert len(reading.gaps) == 1 and "passed over rows.csv.2.gz, compressed" in reading.gaps[0]


def test_a_copy_made_while_only_a_header_had_been_read_is_a_gap(tmp_path):
    append(path := tmp_path / "rows.csv", HEADER)
    reading = Reading(FollowedFile(path, PARSER))
    reading.drain()
    append(path, lines(1))
    rotate(path, copy=True)
    append(path, HEADER + lines(2))
    reading.restart()
    assert (reading.drain(), reading.gaps) == (
        [2],
        ["rows.csv.1 may hold lines that were not read"],
    )


@pytest.mark.parametrize("stalled_first", [False, True])
def test_a_rotated_file_that_lacks_a_column_is_named_and_passed(path, reading, stalled_first):
    rotate(path)
    append(path, "half,other\n1,2\n")
    if stalled_first:
        with pytest.raises(InputError, match="no column 'n'"):
            reading.drain()
    rotate(path)
    append(path, HEADER + lines(3))
    reading.restart()
    assert reading.drain() == [1, 2, 3]
    reading.restart()
    reading.drain()
    assert len(reading.gaps) == 1
    assert reading.gaps[0].startswith("passed over rows.csv.1: there is no column 'n'")


@pytest.mark.parametrize("stored", ["with its header", "by the last release", "as the end"])
def test_a_header_far_into_the_file_governs_after_a_restart(path, reading, stored):
    append(path, lines(2) * (HEAD_BYTES // 5) + "n,note,half\n3,x,1.5\n")
    assert reading.drain()[-2:] == [2, 3]
    if stored == "as the end":
        reading.position = AT_END
    elif stored == "by the last release":
        known = json.loads(reading.position)
        reading.position = json.dumps(
            {k: known[k] for k in ("inode", "offset", "witness")}
        ).encode()
    reading.restart()
    reading.drain()
    append(path, "4,x,2\n" + HEADER + lines(5))
    assert (reading.drain()[-4:], reading.skipped) == ([2, 3, 4, 5], 0)


def test_rows_under_a_header_that_lacks_a_column_have_a_gap_there(path, reading):
    append(path, "half,other\n7,8\n" + HEADER + lines(3))
    assert reading.drain() == pytest.approx([1, 2, math.nan, 3], nan_ok=True)
    assert reading.skipped == 0


def test_a_log_that_left_the_folder_unwatched_is_a_gap(path, reading, monkeypatch):
    monkeypatch.setattr(follow, "UNWATCHED_SECONDS", 0)
    (path.parent / "old").mkdir()
    for number in (3, 4):
        path.rename(path.parent / "old" / str(number))
        append(path, HEADER + lines(number))
    assert reading.drain() == [1, 2, 4]
    assert "left its folder" in reading.gaps[0]
