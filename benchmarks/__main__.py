"""Runs the benchmarks, prints a table and draws a chart."""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks import release
from benchmarks.distance import delayed
from benchmarks.figures import number
from benchmarks.paths import PATHS
from benchmarks.snapshots import LOADS as SNAPSHOT_LOADS
from tests.support.postgres import PostgresServer
from tests.support.release import ROOT, installed_release

PARTS = (
    "speed",
    "release",
    "jobs",
    "snapshot",
    "start",
    "wake_ups",
    "large_values",
    "connections",
    "histories",
    "deploys",
    "rollout",
    "processes",
    "streams",
    "throttles",
    "schedules",
    "idle_schedules",
    "backlog",
    "fairness",
    "lock",
    "check",
    "growth",
    "large_instances",
    "tables",
    "labels",
    "dashboard",
    "migration",
    "memory",
)


class Run:
    def __init__(self, postgres, rounds, seconds, size, paths, deploys):
        self.figures = defaultdict(list)
        self._postgres = postgres
        self._rounds = range(rounds)
        self._seconds = seconds
        self._size = size
        self._paths = paths
        self._deploys = deploys

    @contextlib.contextmanager
    def _empty_database(self, setup):
        with contextlib.ExitStack() as stack:
            if setup == "sqlite":
                yield f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/benchmark.db"
                return
            url, port = stack.enter_context(self._postgres.database()), self._postgres.port
            far = stack.enter_context(delayed(port, 0.002)) if setup == "postgres+2ms" else port
            yield url.replace(f":{port}/", f":{far}/")

    def _measure(self, setup, label, function, *args, processes=1, folder=ROOT):
        """The figures of several processes are added up. They import the `quiesce` that is in `folder`."""
        with self._empty_database(setup) as url:
            running = [_start(folder, function, url, *args) for _ in range(processes)]
            outputs = [process.communicate()[0] for process in running]
        if any(process.returncode for process in running):
            raise click.ClickException(f"{function} failed")
        results = [json.loads(output.splitlines()[-1]) for output in outputs]
        totals = {name: sum(result[name] for result in results) for name in results[0]}
        for name, total in totals.items():
            self.figures[setup, label, name].append(total)
        shown = " ".join(f"{name}={number(total)}" for name, total in totals.items())
        click.echo(f"{setup:13} {label:12} {shown}", err=True)

    def speed(self, setup):
        for _ in self._rounds:
            self._measure(setup, "quiesce", "speed.in_process", self._seconds)
            self._measure(setup, "DBOS", "with_dbos.measure", self._seconds)
            self._measure(setup, "HTTP", "speed.through_http", self._seconds)
            if setup == "postgres":
                self._measure("postgres+2ms", "quiesce", "speed.in_process", self._seconds)
                self._measure("postgres+2ms", "DBOS", "with_dbos.measure", self._seconds, 20)
                together = (self._seconds, time.time() + 4, 100)
                self._measure(setup, "two nodes", "speed.one_of_several", *together, processes=2)
        self._measure(setup, "client", "speed.across_processes")

    def release(self, setup):
        with installed_release() as folder:
            for _ in self._rounds:
                for path in self._paths:
                    self._compare(setup, path, {release.TODAY: ROOT, release.RELEASE: folder})

    def _compare(self, setup, path, folders):
        with contextlib.ExitStack() as stack:
            processes = []
            for folder in folders.values():
                url = stack.enter_context(self._empty_database(setup))
                processes.append(process := _start(folder, "paths.take_turns", url, path))
                stack.callback(process.communicate)
            rates = release.rates_in_turns(processes, self._seconds)
        for label, rate in zip(folders, rates, strict=True):
            self.figures[setup, label, path].append(rate)
            click.echo(f"{setup:13} {label:12} {path}={number(rate)}", err=True)

    def jobs(self, setup):
        for _ in self._rounds if setup == "postgres" else ():
            self._measure(setup, "quiesce jobs", "jobs.with_quiesce")
            self._measure(setup, "PgQueuer", "jobs.with_pgqueuer")

    def snapshot(self, setup):
        for load in SNAPSHOT_LOADS if setup == "postgres" else ():
            self._beside_release(setup, "snapshots.measure", load)

    def start(self, setup):
        self._beside_release(setup, "starting.programs")

    def wake_ups(self, setup):
        self._beside_release(setup, "starting.wake_ups")

    def large_values(self, setup):
        """One round, and two measurements at a time, since they are of memory and not of time."""
        with installed_release() as folder, ThreadPoolExecutor(2) as pool:
            measure = functools.partial(pool.submit, self._measure, setup)
            running = [
                measure(release.RELEASE, "large_values.peak", "passed_through", folder=folder),
                measure(release.TODAY, "large_values.peak", "passed_through"),
                measure("large values", "large_values.through_http"),
                measure("large values", "large_values.stored_backlog"),
                measure("large values", "large_values.peak", "results"),
                measure("large values", "large_values.peak", "signals"),
            ]
            for measurement in running:
                measurement.result()

    def histories(self, setup):
        """One round, in which release 1.0 has three seconds for each run of turns."""
        with installed_release() as release_folder:
            for label, folder, limit in ((release.TODAY, ROOT, 120), (release.RELEASE, release_folder, 3)):
                self._measure(setup, label, "histories.turns", limit, folder=folder)
                self._measure(setup, label, "histories.cold_replay", folder=folder)
                self._measure(setup, label, "histories.gather", folder=folder)

    def connections(self, setup):
        if setup == "postgres":
            self._measure(setup, "connections", "connections.count")

    def _beside_release(self, setup, function, *args):
        with installed_release() as folder:
            for _ in self._rounds:
                self._measure(setup, release.TODAY, function, *args)
                self._measure(setup, release.RELEASE, function, *args, folder=folder)

    def deploys(self, setup):
        for _ in self._rounds:
            self._measure(setup, "drain", "deploys.marking")
            self._measure(setup, "handover", "deploys.handover")
        self._measure(setup, "node", "deploys.start_and_idle")

    def rollout(self, setup):
        self._measure(setup, "rollout", "rollout.measure", self._deploys)

    def processes(self, setup):
        for _ in self._rounds:
            self._measure(setup, "processes", "process_steps.measure", self._seconds)

    def backlog(self, setup):
        self._measure(setup, "backlog", "fairness.behind_backlog", 100_000)

    def fairness(self, setup):
        for _ in self._rounds:
            self._measure(setup, "fair_by", "fairness.with_many_keys", self._seconds)

    def lock(self, setup):
        for limit in ("none", "own", "shared", "list") if setup == "postgres" else ():
            together = (self._seconds, time.time() + 5, limit)
            self._measure("postgres+2ms", f"limit: {limit}", "fairness.one_of_several", *together, processes=3)

    def throttles(self, setup):
        self._measure(setup, "throttles", "throttles.measure")

    def schedules(self, setup):
        self._measure(setup, "due together", "schedules.due_together")
        if setup == "postgres":
            self._measure("postgres+2ms", "due together", "schedules.due_together")

    def idle_schedules(self, setup):
        self._measure(setup, "not due", "schedules.not_due", self._seconds)

    def check(self, setup):
        self._measure(setup, "check", "checking.measure")

    def streams(self, setup):
        for _ in self._rounds:
            self._measure(setup, "emitting", "streams.throughput", self._seconds)
            self._measure(setup, "latency", "streams.latency", self._seconds)
            self._measure(setup, "idle readers", "streams.idle_readers", self._seconds)
        self._measure(setup, "written", "streams.bytes_written")

    def growth(self, setup):
        self._measure(setup, "history", "growth.long_history")
        self._measure(setup, "fan-out", "growth.fan_outs")
        self._measure(setup, "full key", "growth.full_key")

    def large_instances(self, setup):
        self._measure(setup, "dashboard", "large_instances.measure", 100_000)

    def tables(self, setup):
        self._measure(setup, "tables", "growth.big_tables", self._size)

    def labels(self, setup):
        with self._empty_database(setup) as small:
            self._measure(setup, "labels", "labels.measure", small, self._size)

    def dashboard(self, setup):
        self._measure(setup, "pages", "dashboard.measure", self._size)

    def migration(self, setup):
        with installed_release() as folder:
            self._measure(setup, "migration", "migration.measure", str(ROOT), self._size, False, folder=folder)
            if setup == "postgres":
                # The time depends on the report here, and not on the size.
                self._measure(setup, "with report", "migration.measure", str(ROOT), 1_000, True, folder=folder)

    def memory(self, setup):
        self._measure(setup, "memory", "growth.memory", self._size)


def _start(folder, function, *args):
    command = [sys.executable, "-m", "benchmarks.measure", function, json.dumps(args)]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)


def _print_table(figures):
    click.echo("| Database | Measurement | Figure | Median | Rounds |\n| --- | --- | --- | --- | --- |")
    for key, values in figures.items():
        if key[1] not in (release.TODAY, release.RELEASE):
            cells = [*key, number(statistics.median(values)), " / ".join(map(number, values))]
            click.echo(f"| {' | '.join(cells)} |")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--database", "databases", multiple=True, type=click.Choice(["sqlite", "postgres"]))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
@click.option("--seconds", default=4.0, show_default=True, help="The length of each throughput round.")
@click.option("--size", default=1_000_000, show_default=True, help="Instances in the parts from tables to memory.")
@click.option("--path", "paths", multiple=True, type=click.Choice(PATHS), help="For the part release. By default all.")
@click.option("--deploys", default=20, show_default=True, type=click.IntRange(1), help="For the part rollout.")
@click.option("--chart", "chart_path", default="docs/performance.png", show_default=True, type=Path)
def main(parts, databases, rounds, seconds, size, paths, deploys, chart_path):
    """Measure PARTS, by default all. Run it alone on the machine."""
    parts = parts or PARTS
    databases = databases or ("sqlite", "postgres")
    with contextlib.closing(PostgresServer()) if "postgres" in databases else contextlib.nullcontext() as postgres:
        run = Run(postgres, rounds, seconds, size, paths or PATHS, deploys)
        for part in parts:
            for database in databases:
                getattr(run, part)(database)
    labels = {label for _, label, _ in run.figures}
    if labels - {release.TODAY, release.RELEASE}:
        _print_table(run.figures)
    if release.TODAY in labels:
        click.echo("\nThe median of the rounds, and their range. A path's figure is workflows a second.\n")
        click.echo("\n".join(release.table(run.figures)))
    if "speed" in parts:
        from benchmarks import chart  # No other part needs matplotlib.

        chart.draw(run.figures, chart_path)
        click.echo(f"The chart is in {chart_path}", err=True)


main()
