"""Durations, zones, slots and catch-up. Pure arithmetic: nothing here reads a clock."""
