"""Pools: their limits, the calls that wait or run in them, and what nodes need to take turns fairly.

A pool's row is locked after instances, and never waited for by a node. Whoever changes a call holds its instance's
lock, or runs it. Anyone may add a turn; only the holder of the pool's lock removes one.
"""
