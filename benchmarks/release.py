"""Today's code and release 1.0 in turns, and the table that holds their figures against each other."""

import statistics

import click

from benchmarks.figures import spread

TODAY, RELEASE = "today", "1.0"
_TURN = 0.4


def rates_in_turns(processes, seconds):
    """Workflows a second in each process of `paths.take_turns`, which runs for about `seconds` in all.

    The machine's speed drifts within seconds, and short turns give each process the same share of that.
    """
    counts, times = dict.fromkeys(processes, 0.0), dict.fromkeys(processes, 0.0)
    order = list(processes)
    for process in order:
        _turn(process)  # It warms up.
    while min(times.values()) < seconds:
        for process in order:
            count, took = _turn(process)
            counts[process] += count
            times[process] += took
        order.reverse()  # Neither is always the one that runs in the other's wake.
    return [counts[process] / times[process] for process in processes]


def _turn(process):
    print(_TURN, file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer:
        raise click.ClickException("paths.take_turns failed")
    return tuple(map(float, answer.split()))


def table(figures):
    """`figures` maps (setup, code, name) to the value of each round."""
    yield "| Database | Figure | Today | 1.0 | Today / 1.0 |\n| --- | --- | --- | --- | --- |"
    for (setup, code, name), today in figures.items():
        if code == TODAY:
            release = figures[setup, RELEASE, name]
            # Taken within each round, since the machine's speed drifts from one round to the next.
            ratios = [ours / theirs for ours, theirs in zip(today, release, strict=True)]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
            yield f"| {setup} | {name} | {spread(today)} | {spread(release)} | {ratio} |"
