from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.report.shown_columns import shortened


def test_the_part_that_differs_is_kept_wherever_it_is():
    names = [f"{'a' * 40}_{season}_{'z' * 40}" for season in ("summer", "winter")]
    assert shortened([*names, "short"], 32) == [
        "aaaaaaaaaa…aaaaaa_summer_zzzzzz…", "aaaaaaaaaa…aaaaaa_winter_zzzzzz…", "short",
    ]  # fmt: skip


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab", min_size=8, max_size=30), unique=True, max_size=9))
def test_names_that_differ_still_do(names):
    short = shortened(names, 9)
    assert len(set(short)) == len(names)
    assert all(len(name) <= 12 for name in short)
