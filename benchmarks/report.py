"""Prints results as the rows of a Markdown table, as they come."""

import time
from statistics import median

DATABASES = {"sqlite": "SQLite", "postgres": "PostgreSQL", "mysql": "MariaDB"}


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(figure(cell) if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def interleaved(measurements, rounds):
    """Take each measurement in turn, `rounds` times over, so that a slow spell of the machine hits them all."""
    results = {name: [] for name in measurements}
    for _ in range(rounds):
        for name, measurement in measurements.items():
            results[name].append(measurement())
    return results


def ratio(ours, theirs):
    """The median of the rounds' ratios."""
    return median(one / other for one, other in zip(ours, theirs, strict=True))


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started
