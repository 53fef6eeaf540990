from collections import Counter

import numpy as np
import polars as pl
import pytest

from dsmeans import simulate
from dsmeans.errors import InputError
from dsmeans.protocol.agreement.refit import Refit
from dsmeans.simulation.failures import Failures
from dsmeans.simulation.generator import generate
from dsmeans.simulation.rounds import run
from dsmeans.simulation.settings import Partition, Settings

# Groups so far apart that the right answer does not hang on the estimator's fine points.
CLEAR = {"sites": 12, "epochs": 3, "groups": 5, "space": 500, "dimensions": 3, "seed": 1}


def table(n_rows=900):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n_rows)
    return rng.normal(np.array([[0, 0], [30, 0], [0, 30]])[truth]), truth


@pytest.mark.parametrize(
    "trouble",
    [
        {},
        {"split": "skewed"},
        {"rows_per_chunk": 15, "epochs": 6},
        {"chunk_spread": 1},
        {"fail": 0.9, "recover": 0.1},
        {"loss": 0.3},
        {"delay": 3, "duplicate": 0.3},
        {"crash": 0.6},
        {"late": 0.5},
        {"sites": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("protocol", ["sums", "digest"])
def test_the_sites_agree_on_the_true_groups(trouble, protocol):
    result = simulate(**CLEAR | trouble, protocol=protocol)
    assert (result.n_clusters, result.agreed) == (5, True)
    assert result.f_score > 0.999
    assert result.smallest_cell_sent >= 5
    assert len({site.model.to_bytes() for site in result.sites}) == 1


@pytest.mark.parametrize(
    ("protocol", "rounds", "n_bytes"), [("sums", 8, 50_000), ("digest", 4, 12_000)]
)
def test_the_papers_setting_takes_few_rounds_and_bytes(protocol, rounds, n_bytes):
    result = simulate(epochs=3, protocol=protocol)
    assert result.agreed
    assert result.f_score > result.true_means_f_score - 0.02
    assert result.history[-1].rounds <= rounds
    assert result.bytes_per_site_epoch < n_bytes
    assert result.busiest_site_bytes_per_epoch < 10 * result.bytes_per_site_epoch


def test_the_same_seed_sends_the_same_bytes_and_all_are_counted():
    def sent(seed):
        settings, messages = Settings(**CLEAR | {"seed": seed, "loss": 0.2, "delay": 1}), []
        result = run(generate(settings), settings, tap=lambda *message: messages.append(message))
        assert round(36 * result.bytes_per_site_epoch) == sum(len(data) for _, _, data in messages)
        return messages

    assert sent(1) == sent(1) != sent(2)


def test_two_sides_of_a_partition_disagree_and_then_agree_in_the_epoch_that_it_heals():
    result = simulate(**CLEAR | {"epochs": 5}, partitions=(Partition(1, 3),))
    assert [epoch.agreed for epoch in result.history] == [True, False, False, True, True]
    assert len({tuple(epoch.model.ids) for epoch in result.history}) == 1


def test_a_run_that_cannot_agree_stops_at_the_cap_and_says_so():
    result = simulate(**CLEAR, partitions=(Partition(0, 99),), max_extra_rounds=5)
    assert not result.agreed


def test_failures_match_their_probabilities():
    failures = Failures(Settings(fail=0.9, recover=0.1, crash=0.2), n_sites=100, n_epochs=2)
    up = [sum(side is not None for side in failures.step(round_)) for round_ in range(400)]
    assert len(failures.live(400)) == 80
    assert np.mean(up[50:]) == pytest.approx(8, abs=0.5)


def test_sites_share_a_fit_but_each_is_charged_for_it(monkeypatch):
    runs, run_job = Counter(), Refit.run
    monkeypatch.setattr(Refit, "run", lambda job: runs.update([job.epoch]) or run_job(job))
    shared = simulate(**CLEAR)
    assert runs == {0: 1, 1: 1, 2: 1}
    monkeypatch.setattr(Refit, "key", property(lambda job: job))
    assert simulate(**CLEAR).summary() == shared.summary()


def test_a_new_group_shows_in_its_first_epoch_and_a_dead_one_leaves_with_the_window():
    settings = Settings(**CLEAR | {"sites": 4, "epochs": 8, "window": 2, "turnover": 0.5})
    scenario = generate(settings)
    history = run(scenario, settings).history
    alive = [{g for chunk in chunks for g in chunk.truth} for chunks in scenario.chunks]
    assert len(set().union(*alive)) > 6
    for epoch in history:
        in_window = set().union(*alive[max(0, epoch.epoch - 1) : epoch.epoch + 1])
        assert (epoch.model.n_clusters, epoch.agreed) == (len(in_window), True)


def test_no_id_changes_in_a_steady_stream():
    history = simulate(**CLEAR | {"sites": 3, "epochs": 40, "window": 3}).history
    assert [event for epoch in history[1:] for event in epoch.events] == []


def test_a_frame_with_text_classes_and_owners():
    rows, truth = table()
    frame = pl.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "name": "x"})
    classes = np.array(["red", "green", "blue"], dtype=object)[truth]
    classes[:100] = None
    result = simulate(frame, truth=classes, owners=["north", "south"] * 450, epochs=2)
    assert (len(result.sites), result.n_clusters, result.ari, result.rows) == (2, 3, 1, 900)
    assert [column.name for column in result.model.columns] == ["a", "b", "name"]
    assert result.owners == {"s0": "north", "s1": "south"}


def test_a_small_table_gets_fewer_epochs_unless_they_are_given():
    rows = table(3000)[0]
    assert [len(simulate(rows, sites=2, **given).history) for given in ({}, {"epochs": 5})] == [
        3,
        5,
    ]


def test_clusters_that_no_site_can_tell_apart_show_in_all_sites_cells():
    rng = np.random.default_rng(0)
    truth = rng.integers(64, size=20_000)
    rows = rng.normal(5.0 * np.c_[truth // 8, truth % 8])
    assert simulate(rows, truth=truth, sites=8, epochs=2, window=50).ari > 0.9


@pytest.mark.parametrize("n_sites", [2, 100])
def test_the_model_is_that_of_one_machine_however_thin_the_sites(n_sites):
    rng = np.random.default_rng(0)
    truth = rng.integers(25, size=1500)
    result = simulate(rng.normal(12.0 * np.c_[truth // 5, truth % 5]), sites=n_sites, epochs=1)
    assert (result.n_clusters, result.pooled_n_clusters) == (25, 25)
    assert result.ari_to_pooled > 0.99
    assert result.coverage > 0.95
    assert (len(result.contributors), result.doubts) == (n_sites, [])


def test_sites_with_a_row_or_two_in_an_epoch_find_the_groups():
    result = simulate(**CLEAR | {"sites": 50, "groups": 3, "epochs": 6}, rows_per_chunk=1, window=3)
    assert result.n_clusters == 3
    assert result.model.n_rows == pytest.approx(150, rel=0.15)


@pytest.mark.parametrize("protocol", ["sums", "digest"])
def test_a_site_in_other_units_is_named_with_the_column(protocol):
    rows, owners = table()[0], np.arange(900) % 3
    rows[owners == 2, 1] = 1.8 * rows[owners == 2, 1] + 100
    doubts = simulate(rows, owners=owners, protocol=protocol).doubts
    assert [doubt[:25] for doubt in doubts if "units" in doubt] == ["at 2, the values of 'x1' "]


def test_without_a_truth_there_are_no_scores():
    result = simulate(table()[0], sites=3, epochs=2)
    assert (result.f_score, result.ari, result.n_clusters) == (None, None, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"rows": table(6)[0], "sites": 3}, "nothing was released"),
        ({"rows": table()[0], "split": "skewed"}, "needs the truth"),
        ({"rows": table()[0], "truth": [1]}, "one value for each"),
        ({"rows": [[0, np.inf]]}, "row 0, column 1"),
        ({"protocol": "other"}, "protocol must be"),
        ({"start_k": 5}, "paper protocol"),
        (CLEAR | {"fail": 1, "recover": 0, "max_extra_rounds": 5}, "no site was up"),
    ],
)
def test_what_cannot_run_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**arguments)
