"""Seeded, labelled tables of many kinds: to fit the merge rule on, and to test it with."""
