"""The compose file's own commands and health checks, run as plain processes."""

import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml

from tests.support import TINY
from tests.system.support import MEDNAS, wait_for

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]


def filled_in(text, given):
    """As Compose fills in `${NAME:-default}`, from the innermost outwards."""
    while found := re.search(r"\$\{(\w+):-([^${}]*)\}", text):
        text = text.replace(found[0], given.get(found[1]) or found[2])
    return text


def test_only_the_web_port_is_published_and_no_secret_has_a_default():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["web"]
    assert all({"healthcheck", "restart"} <= service.keys() for service in SERVICES.values())
    assert "POSTGRES_PASSWORD:?" in SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert "\nUSER mednas\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"MEDNAS_WEIGHTS": "/srv/weights", "MEDNAS_IMPORT_FOLDERS": "/data/scans"},
        {"MEDNAS_IMPORT_FOLDERS": "/srv/a:/srv/b", "IMPORT_ROOT": "/srv"},
    ],
)
@pytest.mark.parametrize("name", [name for name in SERVICES if "build" in SERVICES[name]])
def test_every_folder_that_a_service_is_told_of_is_mounted(name, given):
    told = {key: filled_in(text, given) for key, text in SERVICES[name]["environment"].items()}
    lines = [filled_in(line, given).split(":") for line in SERVICES[name]["volumes"]]
    mounts = {Path(target): (source, *mode) for source, target, *mode in lines}
    assert all(source in COMPOSE["volumes"] or source[0] == "/" for source, *_ in mounts.values())
    assert mounts[Path(told["MEDNAS_WEIGHTS"])] == (given.get("MEDNAS_WEIGHTS", "empty"), "ro")
    for variable in ("MEDNAS_HOME", "HF_HOME"):
        assert mounts[Path(told[variable])][1:] == ()
        assert re.search(f"--owner mednas .*{told[variable]}", (ROOT / "Dockerfile").read_text())
    assert told["MEDNAS_IMPORT_FOLDERS"] == given.get("MEDNAS_IMPORT_FOLDERS", "")
    for folder in map(Path, filter(None, told["MEDNAS_IMPORT_FOLDERS"].split(":"))):
        [mount] = filter(folder.is_relative_to, mounts)
        assert mounts[mount] == (str(mount), "ro")


def test_a_service_that_is_slow_to_start_is_given_time():
    slow = SERVICES.keys() - {"redis"}
    assert all("start_period" in SERVICES[name]["healthcheck"] for name in slow)


def test_its_services_share_a_search_on_redis_and_postgresql(lab_stack, serve, hearts):
    web = SERVICES["web"]["command"].replace("0.0.0.0", "127.0.0.1")
    server = serve(*web.split(), **lab_stack, OMP_NUM_THREADS="1")
    server.add_user()

    def is_healthy(name):
        _, program, *arguments = SERVICES[name]["healthcheck"]["test"]
        command = {"python": [sys.executable], "mednas": MEDNAS}[program]
        command = command + [
            part.replace("http://127.0.0.1:8000", server.link) for part in arguments
        ]
        return subprocess.run(command, env=server.environment, capture_output=True).returncode == 0

    assert is_healthy("web") and not is_healthy("importer")
    for name in ("importer", "worker", "gpu-worker"):
        server.add_worker(*SERVICES[name]["command"].split()[1:])
    wait_for(lambda: len(server.api("server/")["workers"]) == 3)
    assert is_healthy("gpu-worker")

    evolution = {"strategy": "evolution", "population": 4, "trials": 8}
    route = server.search(hearts, TINY | evolution)
    run = server.finished(route)
    trials = server.api(f"{route}trials/")["results"]
    assert [trial["parent"] is None for trial in trials] == [True] * 4 + [False] * 5
    log = server.log.read_text()
    assert all(f"[{worker.pid}]: trial " in log for worker in server.others[1:])
    body = {"dataset": run["dataset"], "settings": evolution}
    assert server.api("runs/estimate/", json=body)["seconds"]
    with ZipFile(hearts) as archive:
        files = {"file": archive.read("images/synthetic-0-0.png")}
    answer = server.api(f"models/{run['model']}/predict/", files=files)
    assert answer["probabilities"].keys() == {"faint", "even", "patchy"}
    assert not list(server.home.glob("*.sqlite3"))

    server.finished("evaluations/1/")
    dataset = f"{server.link}/api/v1/datasets/{run['dataset']}/?with_dependents=true"
    assert server.session.delete(dataset).ok and not any((server.home / "datasets").iterdir())
