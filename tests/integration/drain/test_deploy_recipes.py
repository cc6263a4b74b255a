"""The files of examples/deploy agree with each other and with the settings."""

import json
import re
import shutil

import pytest
import yaml

from quiesce.model.durations import seconds
from quiesce.model.settings import Settings
from tests.support import only_sqlite
from tests.support.ports import unused_port
from tests.support.processes import QUIESCE, ROOT

RECIPES = ROOT / "examples/deploy"
DOCKERFILE = (RECIPES / "Dockerfile").read_text()
POD = next(yaml.safe_load_all((RECIPES / "kubernetes.yaml").read_text()))["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]


def docker():
    return dict(re.findall(r"(QUIESCE_\w+)=(\S+)", DOCKERFILE)), re.search(r"--stop-timeout (\d+)", DOCKERFILE)[1]


def compose():
    app = yaml.safe_load((RECIPES / "compose.yaml").read_text())["services"]["app"]
    plain = {name: value for name, value in app["environment"].items() if "${" not in value}
    return docker()[0] | plain, app["stop_grace_period"]


def kubernetes():
    return docker()[0] | {it["name"]: it["value"] for it in CONTAINER["env"]}, POD["terminationGracePeriodSeconds"]


def systemd():
    unit = (RECIPES / "shop.service").read_text()
    return dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.M)), re.search(r"TimeoutStopSec=(.*)", unit)[1]


def settings_of(variables):
    return Settings.of({name.removeprefix("QUIESCE_").lower(): value for name, value in variables.items()})


@pytest.mark.parametrize("recipe", [docker, compose, kubernetes, systemd])
def test_each_timeout_fits_inside_the_next(recipe):
    variables, grace_period = recipe()
    settings, image = settings_of(variables), settings_of(docker()[0])
    assert max(settings.drain_deadline + settings.cancel_grace, settings.linger) + 1 <= settings.shutdown_timeout
    assert settings.shutdown_timeout + 2 <= seconds(grace_period)
    assert (settings.drain_deadline, settings.shutdown_timeout) == (image.drain_deadline, image.shutdown_timeout)


def test_the_containers_run_an_init():
    assert json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])[0] == "tini"
    assert re.search(r"apt-get install .* tini", DOCKERFILE)
    assert yaml.safe_load((RECIPES / "compose.yaml").read_text())["services"]["app"]["init"] is True
    assert "command" not in CONTAINER, "it would replace the image's entrypoint"


def test_the_probes_fit_the_settings():
    settings = settings_of(kubernetes()[0])
    patience = {
        kind: CONTAINER[f"{kind}Probe"]["periodSeconds"] * CONTAINER[f"{kind}Probe"]["failureThreshold"]
        for kind in ("startup", "readiness", "liveness")
    }
    assert patience["startup"] > settings.startup_wait
    assert patience["readiness"] < settings.linger
    assert "preStop" not in CONTAINER.get("lifecycle", {}), "its time would come out of the grace period"


@only_sqlite
def test_the_image_s_command_serves_the_probes_and_drains(deployment):
    for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.M):
        assert all((ROOT / source).exists() for source in line.split())
    shutil.copy(RECIPES / "app.py", deployment.folder)
    program, *arguments = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.M)[1])
    assert program == "quiesce"
    assert arguments[arguments.index("--port") + 1] == str(CONTAINER["ports"][0]["containerPort"])
    port = unused_port()
    command = [*QUIESCE, *arguments, "--host", "127.0.0.1", "--port", str(port)]
    server = deployment.spawn(command, port, handover_after=0).wait_until_ready()
    for kind in ("startup", "readiness", "liveness"):
        assert server.http.get(CONTAINER[f"{kind}Probe"]["httpGet"]["path"]).status_code == 200
    server.reaches(server.http.post("/orders").json()["id"], "Executing")
    assert server.terminate() == 0
    assert "CompletedWithinDeadline" in server.output()
