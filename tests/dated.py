"""Rows with times: a month in which the groups change, and a day with a quiet night."""

import numpy as np

DAY = 86_400
MARCH = 1_709_251_200  # 2024-03-01
PLACES = np.array([[0.0, 0], [30, 4], [6, 28], [34, 36], [-30, 20]])
# The first group ends just before the last week, and the last is seen only on its first day.
LAST_WEEK = PLACES[1:]
ORDERS = ["time", "site", "newest first"]


def month(order="time", start=MARCH, rows_per_day=240):
    """Rows, their times and their sites."""
    rng = np.random.default_rng(0)
    days = np.arange(30).repeat(rows_per_day)
    times = np.sort(start + DAY * (days + rng.random(len(days))))
    groups = rng.integers(3, size=len(days)) + (days >= 23)
    groups[(days == 23) & (rng.random(len(days)) < 0.4)] = 4
    rows, sites = rng.normal(PLACES[groups]), rng.integers(2, size=len(days))
    at = np.argsort({"time": times, "site": sites, "newest first": -times}[order], kind="stable")
    return rows[at], times[at], sites[at]


def some(places, n_each, seed=0):
    rng = np.random.default_rng(seed)
    return rng.permutation(rng.normal(np.repeat(places, n_each, axis=0)))


def has_just(model, places):
    """Whether there is one cluster at each place, and no other."""
    gaps = np.linalg.norm(model.centers[:, None] - places, axis=2)
    return model.n_clusters == len(places) and gaps.min(axis=0).max() < 2
