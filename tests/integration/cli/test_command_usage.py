import os
import subprocess

import pytest

from quiesce.cli import main
from tests.support.commands import invoke
from tests.support.processes import QUIESCE


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def commands(group=main, path=()):
    for name, command in group.commands.items():
        yield (*path, name), command
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))


def test_only_migrate_creates_anything(empty_folder):
    for path, command in commands():
        if path[0] not in ("serve", "demo", "migrate", "check"):
            arguments = ["x" for it in command.params if it.param_type_name == "argument" and it.required]
            arguments += [f"{it.opts[0]} x" for it in command.params if it.param_type_name == "option" and it.required]
            result = invoke(" ".join([*path, *arguments]))
            assert result.exit_code in (2, 5) and "quiesce migrate" in result.stderr, path
            assert list(empty_folder.iterdir()) == [], path
    assert invoke("migrate").exit_code == 0
    assert invoke("token").stdout.count(".") == 2
    assert (empty_folder / "quiesce.db.secret").exists()


def test_flags_beat_the_environment_which_beats_the_env_file(empty_folder):
    (empty_folder / ".env").write_text("QUIESCE_DATABASE_URL=sqlite:///file.db\n")
    for line, variable, made in [
        ("--database-url sqlite:///flag.db", "sqlite:///variable.db", "flag.db"),
        ("", "sqlite:///variable.db", "variable.db"),
        ("", None, "file.db"),
    ]:
        assert made in invoke(f"migrate --env-file .env {line}", QUIESCE_DATABASE_URL=variable).stdout


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("instances show nobody", 3, "nobody"),
        ("instances list --status lost", 2, "'lost' is not one of"),
        ("instances list --limit 1001", 2, "limit"),
        ("instances list --limit 1001 --all", 2, "limit"),
        ("instances list --limit many", 2, "--limit"),
        ("instances list --since someday", 2, "is not a time"),
        ("instances list --cursor junk", 2, "cursor"),
        ("instances signal", 2, "Missing argument"),
        ("pause --wait soon", 2, "is not a duration"),
        ("pause --persist --reason \udcff", 2, "reason"),
        ("stauts", 2, "status"),
        ("signal a b", 2, "'instances signal'"),
        ("--nope", 2, "--nope"),
        ("status --scope a/b", 2, "scope"),
        ("status --env-file missing.env", 2, "missing.env"),
        ("status --database-url mysql://me:hunter2@127.0.0.1/x", 2, "database_url"),
        ("status --database-url sqlite:///junk", 5, "not a SQLite database"),
        ("submit w --id a/b", 2, "'/'"),
        ("submit w 1 --input 2", 2, "once"),
        ("submit w @missing.json", 2, "missing.json"),
        ("log-level", 2, "level"),
        ("log-level loud", 2, "is not one of"),
        ("token --ttl 0", 2, "--ttl"),
        ("token --permission root", 2, "ManageWorkflowRuntime"),
        ("token --database-url postgresql://me:hunter2@127.0.0.1/x", 2, "QUIESCE_ADMIN_SECRET"),
    ],
)
def test_an_error_is_one_line_with_its_exit_code(migrated_folder, monkeypatch, line, code, cause):
    monkeypatch.chdir(migrated_folder)
    result = invoke(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (code, "", 1), result.output
    assert cause in result.stderr and "hunter2" not in result.stderr


@pytest.fixture(scope="module")
def migrated_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrated")
    (folder / "junk").write_text("not a database " * 100)
    invoke("migrate --database-url", f"sqlite:///{folder}/quiesce.db")
    return folder


def test_a_closed_pipe_is_quiet(migrated_folder):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*QUIESCE, "status"], cwd=migrated_folder, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_commands_and_flags_are_read_in_any_letter_case_and_with_underscores(migrated_folder):
    done = invoke("Instances LIST --Status FAULTED", f"--database_url=sqlite:///{migrated_folder}/quiesce.db")
    assert (done.exit_code, done.output) == (0, "No instances.\n")


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("submit w @/dev/zero", 2, "the limit max_payload"),
        ("instances signal a b - </dev/zero", 2, "the limit max_payload"),
        ("submit w @deep.json", 2, "100 levels"),
        ("status --env-file /dev/zero", 2, "128KiB"),
        ("status --env-file doubling.env", 2, "128KiB"),
        ("submit w - <&-", 2, "closed"),
        ("status 1</dev/null", 1, "Bad file descriptor"),
        ("status --json >/dev/full", 1, "No space left"),
    ],
)
def test_endless_input_and_unusable_streams_get_one_line_under_a_cap_on_memory(migrated_folder, line, code, cause):
    (migrated_folder / "deep.json").write_text("[" * 2_000_000)
    (migrated_folder / "doubling.env").write_text("TWICE=x\n" + "TWICE=${TWICE}${TWICE}\n" * 64)
    command = ["sh", "-c", f'ulimit -d 400000; exec "$@" {line}', "sh", *QUIESCE]
    done = subprocess.run(command, cwd=migrated_folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (code, 1), done.stderr
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("line", "code"), [("status >/dev/full 2>&1", 1), ("nosuch 2>/dev/full", 2), ("instances show nobody 2>&-", 3)]
)
def test_an_error_that_cannot_be_written_keeps_its_exit_code(migrated_folder, line, code):
    assert subprocess.run(["sh", "-c", f'exec "$@" {line}', "sh", *QUIESCE], cwd=migrated_folder).returncode == code


def test_every_command_has_an_example_and_is_in_the_reference(request):
    reference = (request.config.rootpath / "docs/reference/commands.md").read_text()
    for path, command in commands():
        name = " ".join(("quiesce", *path))
        assert name in invoke(" ".join((*path, "--help"))).stdout.partition("Example")[2], name
        assert f"`{name}" in reference, name
        flags = [flag for it in command.params for flag in it.opts if flag.startswith("--") and path != ("serve",)]
        assert [flag for flag in flags if flag not in reference] == [], name
