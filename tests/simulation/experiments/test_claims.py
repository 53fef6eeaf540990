"""The papers' claims that hold, on a network small enough to run in seconds."""

from dataclasses import replace
from functools import cache
from statistics import fmean

from dsmeans import simulate
from dsmeans.simulation.experiments.claims import CLOSE_F, COMPARABLE_WORK, SAME_F
from dsmeans.simulation.experiments.methods import paper
from dsmeans.simulation.experiments.trials import Trial, measure
from dsmeans.simulation.settings import Settings

SMALL = Settings(sites=12)
ONE_CHUNK = replace(SMALL, epochs=1)
cached_measure = cache(measure)


def mean(name, trial, repeats=3):
    return fmean(cached_measure(trial.seeded(seed))[name] for seed in range(repeats))


def alone(k, **settings):
    return paper(replace(ONE_CHUNK, **settings), form="kmeans", start_k=k)


def test_distributed_kmeans_alone_suffers_from_a_wrong_k_and_most_from_one_too_low():
    low, right, high = (mean("f_score", alone(k)) for k in (5, 20, 60))
    assert low < high < right - CLOSE_F


def test_distributed_kmeans_is_quicker_and_more_accurate_on_few_groups():
    few, many = alone(2, groups=2), alone(40, groups=40)
    assert mean("f_score", few) > mean("f_score", many)
    assert mean("rounds", few) < mean("rounds", many)


def test_a_larger_k_takes_more_distance_calls_and_fewer_rounds():
    assert mean("rounds", alone(60)) < mean("rounds", alone(5))
    small, large = paper(SMALL, start_k=10), paper(SMALL, start_k=80)
    assert mean("rounds", large) < mean("rounds", small)
    assert mean("distance_calls", large) > mean("distance_calls", small)


def test_f_is_close_to_central_xmeans_from_the_right_k_or_one_too_high():
    for k in (20, 80):
        ours = mean("f_score", paper(SMALL, start_k=k))
        assert ours >= mean("f_score", Trial("xmeans", SMALL)) - CLOSE_F


def test_f_is_above_central_kmeans_from_any_k():
    for k in (10, 20, 80):
        assert mean("f_score", paper(SMALL, start_k=k)) > mean(
            "f_score", Trial("kmeans", SMALL), 10
        )


def test_k_is_overestimated_when_started_at_or_below_the_truth():
    low, right, high = (mean("n_clusters", paper(SMALL, start_k=k)) for k in (10, 20, 80))
    assert min(low, right) > 20 and abs(high - 20) < right - 20


def test_distance_calls_are_comparable_with_central_kmeans():
    central = mean("distance_calls", Trial("kmeans", SMALL), 10)
    assert mean("distance_calls", paper(SMALL, start_k=80)) <= COMPARABLE_WORK * central


def test_time_grows_slowly_though_it_is_not_flat_as_claimed():
    # On clear groups, since with 20 the slowest site of a single run varies by several rounds.
    clear = replace(ONE_CHUNK, groups=2, rows_per_chunk=30)
    few, many = (paper(replace(clear, sites=n), start_k=8) for n in (100, 500))
    # The averaging takes O(log N) rounds, and log 500 is 1.35 times log 100.
    assert mean("rounds", many, 1) <= 1.5 * mean("rounds", few)


def test_f_is_the_same_with_five_times_the_sites():
    few, many = (paper(Settings(sites=n, epochs=3)) for n in (6, 30))
    assert mean("f_score", many, 5) >= mean("f_score", few, 5) - SAME_F


def test_f_is_the_same_with_most_sites_down_at_a_price_in_rounds():
    calm = paper(Settings(sites=30, epochs=3))
    stormy, quick = (paper(replace(calm.settings, fail=0.9, recover=r)) for r in (0.1, 0.5))
    assert mean("f_score", stormy, 2) >= mean("f_score", calm, 2) - SAME_F
    assert mean("rounds", stormy, 2) > 3 * mean("rounds", quick, 1) > 3 * mean("rounds", calm, 2)


def test_the_published_algorithm_with_its_election_reaches_the_baseline():
    assert simulate(protocol="paper", min_rows=1, sites=12).f_score >= 0.92
