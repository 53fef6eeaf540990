"""Botnet detection from flow logs, after BotMiner (Gu, Perdisci, Zhang and Lee, 2008).

flows → traffic → planes (activity, channels) → verdict (correlation, matching, ranking).
`search` runs that on files, and `live` on a node. `sharing` is all that they tell other sites.
"""
