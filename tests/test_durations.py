import pytest

from dsmeans.durations import cut_window, to_duration
from dsmeans.errors import InputError


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("7d", (21_600, 28)),
        ("1 week", (21_600, 28)),
        ("30D", (86_400, 30)),
        ("1.5h", (120, 45)),
        ("10min", (15, 40)),
        ("6s", (0.25, 24)),
    ],
)
def test_a_window_is_cut_into_round_epochs(text, cut):
    assert cut_window(to_duration(text)) == cut


@pytest.mark.parametrize("text", ["7", "0d", "-1h", "1M", "5ms", "99999w", ""])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="such as 90s"):
        to_duration(text)


@pytest.mark.parametrize("epoch_seconds", [7, 0, -60, 100, float("inf"), float("nan")])
def test_given_epochs_must_fill_the_window(epoch_seconds):
    with pytest.raises(InputError, match="1 min is no whole number of epochs"):
        cut_window(60, epoch_seconds)
