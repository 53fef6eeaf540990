"""A study: one fixed table at each site, and one frozen model for all.

A study is a set of signed files that never change, and that only members can read. What a site does
next follows from the files that it holds, so it matters neither how they came nor in what order.
"""
