import os

import pytest

from dsmeans.node.sources.lines import BLOCK_BYTES
from dsmeans.node.sources.stdin import Pipe
from tests.node.sources.reading import HEADER, PARSER, Reading, lines


def test_lines_may_arrive_in_pieces_and_the_last_needs_no_end():
    out, into = os.pipe()
    reading = Reading(Pipe(out, PARSER))
    for piece in (HEADER[:3], HEADER[3:], lines(1) + "10,2"):
        os.write(into, piece.encode())
        reading.drain()
    assert reading.numbers == [1]
    reading.restart()
    os.write(into, b"0\n1.5,3")
    os.close(into)
    assert reading.drain() == [1, 20, 3]
    os.close(out)


@pytest.fixture
def run(tmp_path):
    """Pipes a text into a new run of one node, and gives what that run read."""
    position = None

    def run(text):
        nonlocal position
        (tmp_path / "input").write_text(text)
        with (tmp_path / "input").open("rb") as file:
            reading = Reading(Pipe(file.fileno(), PARSER), position)
            reading.drain()
        position = reading.position
        return reading.numbers, reading.gaps

    return run


def test_input_that_is_sent_again_is_read_on_from_where_it_was_left(run):
    assert run(HEADER + lines(1, 2)) == ([1, 2], [])
    assert run(HEADER + lines(1, 2, 3)) == ([3], [])
    assert run(HEADER + lines(1, 4, 5)) == ([1, 4, 5], [])
    assert run(HEADER + lines(1, 2, 3)) == ([], [])
    assert run(HEADER + lines(1, 2, 3, 6)) == ([6], [])


def test_long_input_that_differs_only_after_a_block_is_a_gap(run):
    start = HEADER + f"0.5,1.{'0' * 4000}\n" * (BLOCK_BYTES // 4000)
    assert run(start + lines(2))[0][-2:] == [1, 2]
    assert run(start + lines(2, 3)) == ([3], [])
    numbers, (gap,) = run(start + lines(4, 5, 6))
    assert numbers == [6]
    assert "and then differ" in gap


def test_a_live_stream_is_held_back_only_while_it_repeats_an_earlier_one():
    out, into = os.pipe()
    os.write(into, (HEADER + lines(*range(1, 100))).encode())
    (first := Reading(Pipe(out, PARSER))).drain()
    second = Reading(Pipe(out, PARSER), first.position)
    os.write(into, (HEADER + lines(1)).encode())
    assert second.drain() == []
    os.write(into, lines(7).encode())
    assert second.drain() == [1, 7]
    os.close(into)
    os.close(out)
