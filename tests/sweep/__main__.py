"""The command line of `scripts/sweep`."""

import contextlib
import gc
import itertools
import logging
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.support.postgres import INSTALL_ADVICE, PostgresServer
from tests.sweep.points import SIDES, Point
from tests.sweep.server import Server
from tests.sweep.sweep import Sweep
from tests.sweep.workloads import WORKLOADS

_BLOWS = ("crash", "kill", "freeze")
_MOST_FAILURES = 5
_STRIDE_OF_KILLS = 7
_COUNT = click.IntRange(0)


def _read_points(context, option, texts):
    points = []
    for text in texts:
        fields = text.split(":")
        is_known = len(fields) == 4 and fields[0] in _BLOWS and fields[1] in SIDES
        if not (is_known and fields[3].isdecimal()) or (len(texts) > 1 and fields[0] != "crash"):
            raise click.BadParameter(
                f"{text!r} is not a point such as crash:after:writer:7; only crashes may be several"
            )
        points.append(Point(*fields[:3], int(fields[3])))
    return points


@click.command(context_settings={"show_default": True})
@click.option("--database", type=click.Choice(["sqlite", "postgres"]), default="sqlite")
@click.option("--seed", type=int, help="Decides the first pass, and each later pass takes the next. By default random.")
@click.option("--crashes", type=_COUNT, default=10_000, help="Simulated crashes, at least.")
@click.option("--kills", type=_COUNT, default=200, help="Real SIGKILLs, at least.")
@click.option("--freezes", type=_COUNT, default=500, help="Freezes, at least.")
@click.option(
    "--stride", type=click.IntRange(1), help="Strike one commit in so many. By default each, and for kills one in 7."
)
@click.option("--workload", "names", multiple=True, type=click.Choice(list(WORKLOADS)), help="By default all.")
@click.option("--at", "points", multiple=True, callback=_read_points, help="Make one run, with these points.")
def main(database, seed, crashes, kills, freezes, stride, names, points):
    """Crash a node at each commit of small workloads, on a database of its own, and check what recovery leaves.

    Each kind of blow makes one pass over all workloads, and goes on with further seeds until it has struck enough.
    """
    if database == "postgres" and not PostgresServer.is_installed():
        raise click.ClickException(INSTALL_ADVICE)
    seed = random.randrange(10**6) if seed is None else seed
    workloads = [WORKLOADS[name] for name in names or WORKLOADS]
    _isolate()
    print(f"seed {seed} on {database}", flush=True)
    with _sweep_on(database) as sweep:
        if points:
            found = filter(None, (sweep.run(workload, seed, points)[1] for workload in workloads))
        else:
            wanted = {"crash": crashes, "kill": kills, "freeze": freezes}
            found = _passes(sweep, workloads, seed, stride, wanted, is_chosen=bool(names))
        failures = [show(failure, database) for failure in itertools.islice(found, _MOST_FAILURES)]
    print(_summary(sweep))
    print("commits struck:", ", ".join(f"{count:,} {place}" for place, count in sweep.places.most_common()))
    if failures:
        sys.exit(f"FAILED with seed {seed}")
    print(f"PASSED with seed {seed}")


def _isolate():
    for name in [name for name in os.environ if name.startswith(("QUIESCE_", "OTEL_"))]:
        del os.environ[name]
    # Each run takes its living nodes' errors from the logger. What its dead ones say is noise.
    for name in ("quiesce", "asyncio"):
        logging.getLogger(name).addHandler(logging.NullHandler())
    # As for Ctrl-C, so that the database is stopped too.
    signal.signal(signal.SIGTERM, lambda number, frame: signal.raise_signal(signal.SIGINT))
    # The collector need not look through all that has been imported after every few runs.
    gc.freeze()
    gc.set_threshold(50_000)


@contextlib.contextmanager
def _sweep_on(database):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="quiesce-sweep-")))
        url = f"sqlite:///{folder}/sweep.db"
        if database == "postgres":
            # Only nodes crash here, so the server need not sync.
            url = stack.enter_context(contextlib.closing(PostgresServer(fsync="off"))).url()
        yield Sweep(stack.enter_context(contextlib.closing(Server(url))), folder)


def _passes(sweep, workloads, first_seed, stride, wanted, is_chosen):
    began = time.monotonic()
    for blow, least in wanted.items():
        # A worker process takes as long to start as ten runs do, so process steps are left to the kills.
        chosen = [it for it in workloads if is_chosen or blow == "kill" or not it.has_processes]
        seed = first_seed
        while _count(sweep, blow) < least:
            for workload in chosen:
                if seed == first_seed or _count(sweep, blow) < least:
                    usual = _STRIDE_OF_KILLS if blow == "kill" and not workload.has_processes else 1
                    yield from sweep.failures(workload, seed, blow, stride or usual)
            print(f"{time.monotonic() - began:5.0f}s  seed {seed}: {_summary(sweep)}", flush=True)
            seed += 1


def _count(sweep, blow):
    return sweep.blows[blow] + (sweep.blows["again"] if blow == "crash" else 0)


def _summary(sweep):
    return (
        f"{_count(sweep, 'crash'):,} crashes ({sweep.blows['again']:,} during recovery), "
        f"{sweep.blows['kill']:,} kills and {sweep.blows['freeze']:,} freezes in {sweep.runs:,} runs"
    )


def show(failure, database):
    for title, breach in failure.breaches:
        print(f"BROKEN  {title}: {breach}")
    with tempfile.NamedTemporaryFile("w", prefix="quiesce-sweep-", suffix=".txt", delete=False) as file:
        file.write(f"{failure.ledger}\n")
    command = f"scripts/sweep --database {database} --seed {failure.seed} --workload {failure.workload}"
    print(f"  its ledger:     {file.name}")
    print(f"  this run:       {command} {' '.join(f'--at {point}' for point in failure.points)}")
    options = {"crash": "--crashes", "kill": "--kills", "freeze": "--freezes"}
    counts = " ".join(f"{option} {int(blow == failure.points[0].blow)}" for blow, option in options.items())
    print(f"  all its points: {command} --stride {failure.stride} {counts}", flush=True)
    return failure


if __name__ == "__main__":
    main(prog_name="scripts/sweep")
