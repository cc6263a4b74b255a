import contextlib
import fcntl
import json
import os
import re
import signal
import socket
import struct
import subprocess
import termios
import threading

from click.testing import CliRunner

from quiesce.cli import main
from quiesce.cli.demo import run
from tests.support import only_sqlite
from tests.support.hosts import ADMIN
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE
from tests.support.waiting import PATIENCE, until


def start_demo(deployment):
    port = unused_port()
    return deployment.spawn([*QUIESCE, "demo", "--port", str(port)], port, admin_secret=None)


def test_a_second_run_continues_the_interrupted_orders(deployment):
    first = start_demo(deployment)
    until(lambda: "order-1001  charge done" in first.output() or first.process.poll() is not None)
    [token] = re.findall(rf"^http://127\.0\.0\.1:{first.port}/admin/login#token=(\S+)$", first.output(), re.MULTILINE)
    assert first.http.get(f"{ADMIN}/status", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert first.http.get("/admin/login").status_code == 200
    first.signal(signal.SIGINT)
    assert first.wait() == 0
    interrupted = re.findall(r"(order-\d+)  Interrupted", first.output())
    assert interrupted and "Draining" in first.output() and "\x1b" not in first.output()
    assert re.search(rf"{len(interrupted)} orders? interrupted, all stored", first.output())

    second = start_demo(deployment)
    [kept] = until(lambda: re.findall(r"(\d+) finished steps? kept, 0 repeated", second.output()), "the summary")
    assert second.terminate() == 0
    assert int(kept) >= 2
    for id in interrupted:
        assert f"{id}  continues from the last run" in second.output() and f"{id}  Finished" in second.output()
    runner = CliRunner(env=deployment.environment())
    steps = json.loads(runner.invoke(main, ["instances", "steps", interrupted[0], "--json"]).stdout)["items"]
    assert (len(steps), steps[0]["execution"]) == (4, 1)
    labels = json.loads(runner.invoke(main, ["instances", "show", interrupted[0], "--json"]).stdout)["labels"]
    news = runner.invoke(main, ["instances", "follow", interrupted[0], "tracking"]).stdout
    assert sorted(labels) == ["customer", "item"] and "courier" in news and news.count(" 1 of ") == 1
    assert "Traceback" not in first.output() + second.output()


@only_sqlite
def test_a_terminal_gets_the_live_view_and_its_cursor_back(deployment):
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
    environment = deployment.environment() | {"TERM": "xterm-256color", "PYTHONUTF8": "1"}
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    process = subprocess.Popen([*QUIESCE, "demo", "--port", "0"], cwd=deployment.folder, env=environment, **streams)
    os.close(terminal)
    drawn = bytearray()

    def read():
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 65536):
                drawn.extend(chunk)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        until(lambda: "\u2713 done".encode() in drawn, "a finished step")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
        reader.join()
        os.close(screen)
    last_frame = drawn.decode().rpartition("quiesce demo")[2]
    assert all(part in last_frame for part in ("Drained", "cut off", "Interrupted", "\x1b[?25h", "again"))


def test_a_taken_default_port_gives_way_and_a_chosen_one_is_an_error(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(run, "_DEFAULT_PORT", port)
        with run.take_port(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1" and listener.getsockname()[1] != port
        result = CliRunner().invoke(main, ["demo", "--port", str(port)])
    assert result.exit_code == 2 and "choose another with --port" in result.stderr
    assert list(tmp_path.iterdir()) == []
