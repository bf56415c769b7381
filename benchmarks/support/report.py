"""Timing and printing, for every benchmark."""

import statistics
import time


def table(header, rows):
    """Print a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    print("".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines), flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def elapsed_ms(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def median_ms(work, times):
    return statistics.median(elapsed_ms(work) for _ in range(times))


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
