import contextlib
import os
import shutil

import pytest

from tests.support import templates
from tests.support.postgres import INSTALL_ADVICE, PostgresServer
from tests.support.processes import Deployment


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    # pytest-xdist dies on captured text with a lone surrogate, which some tests log on purpose.
    report.sections = [(title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections]
    return _without_skip(report, item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A whole module can skip too, as with `importorskip`."""
    return _without_skip((yield), collector.config)


def _without_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skips are forbidden: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("QUIESCE_", "OTEL_"))]:
        monkeypatch.delenv(name)
    # Container images often set it, and it hides what a process's buffered output does.
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture(scope="session")
def postgres():
    """One server for each test process. A test that stops it need not start it again."""
    if not PostgresServer.is_installed():
        pytest.skip(INSTALL_ADVICE)
    # Killing the server loses nothing that it has written, synced or not.
    with contextlib.closing(PostgresServer(fsync="off", full_page_writes="off")) as server:
        yield server


@pytest.fixture(scope="session")
def _migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "quiesce.db"
    templates.migrate(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def _migrated_database(postgres):
    with postgres.database() as url:
        templates.migrate(url)
        yield url.rpartition("/")[2]


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A database of each kind with no instances. It has no tables either if the test is marked `unmigrated`.

    Otherwise it is a copy of a migrated one, since migrating takes longer than most tests do.
    """
    is_copy = request.node.get_closest_marker("unmigrated") is None
    with contextlib.ExitStack() as stack:
        if request.param == "sqlite":
            url = f"sqlite:///{tmp_path}/quiesce.db"
            if is_copy:
                shutil.copy(request.getfixturevalue("_migrated_file"), tmp_path / "quiesce.db")
        else:
            template = request.getfixturevalue("_migrated_database") if is_copy else "template1"
            url = stack.enter_context(request.getfixturevalue("postgres").database(template))
        if is_copy:
            templates.give_new_identity(url)
        yield url


@pytest.fixture
def deployment(tmp_path, database_url):
    """Starts real processes on `database_url`, and ends them afterwards."""
    with contextlib.closing(Deployment(tmp_path, database_url)) as made:
        yield made
