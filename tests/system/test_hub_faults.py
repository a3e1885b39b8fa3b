"""Searches with pretrained weights, when the hub fails or a process is killed."""

import json
import sqlite3
import subprocess

import pytest

from nas_engine.search.weights import NO_WEIGHTS
from nas_engine.spaces.trunk_catalogue import TRUNKS
from tests.support import RACE, as_options, lineage
from tests.system.hub import hub_server
from tests.system.support import MEDNAS, environment_for, wait_for

pytestmark = pytest.mark.faults
THREADS = {"OMP_NUM_THREADS": "1"}
LONG_RACE = RACE | {"final_epochs": 16}
BASELINE = f"timm:{next(iter(TRUNKS))}"
# A running trial of a stage, with a number of epochs behind it.
UNDER_WAY = """SELECT trial.number FROM searches_trial trial LEFT JOIN searches_epoch epoch
    ON epoch.trial_id = trial.id WHERE status = 'running' AND stage = ?
    GROUP BY trial.number HAVING count(epoch.id) BETWEEN ? AND ?"""


def mednas_with(hub, folder, *arguments):
    environment = environment_for(folder, **hub.environment, **THREADS)
    command = [*MEDNAS, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=45)


def import_as_a_colleague(server, data):
    server.mednas("adduser", "colleague")
    token = {"Authorization": f"Token {server.mednas('token', 'colleague')}"}
    dataset = server.api("datasets/", files={"file": data.read_bytes()}, headers=token)
    address = f"{server.link}/api/v1/datasets/{dataset['id']}/"
    wait_for(lambda: server.session.get(address, headers=token).json()["status"] == "done", 20)


def test_a_race_survives_a_kill_in_its_download_in_a_start_and_in_a_final(
    published_trunks, serve, lesions, tmp_path
):
    options = ["--out", tmp_path / "run", *as_options(LONG_RACE), "--json"]
    environment = environment_for(tmp_path / "alone", **THREADS, HF_HUB_OFFLINE="1")
    environment["HF_HUB_CACHE"] = str(tmp_path / "no-cache")
    printed = subprocess.check_output([*MEDNAS, "search", lesions, *options], env=environment)
    undisturbed = json.loads(printed)["trials"]

    with hub_server(published_trunks, tmp_path / "cache", "stalling") as hub:
        server = serve(**hub.environment, **THREADS, MEDNAS_LEASE_SECONDS="5")
        server.add_user()
        run = server.search(lesions, LONG_RACE)
        assert hub.has_stalled.wait(60)
        import_as_a_colleague(server, lesions)
        assert server.api(run)["standing"]["activity"].startswith("Preparing the pretrained")
        server.worker("imports").kill()
        hub.mood = "well"
        database = sqlite3.connect(server.home / "mednas.sqlite3")
        for moment in (("root", 0, 0), ("final", 1, 10)):
            wait_for(lambda moment=moment: database.execute(UNDER_WAY, moment).fetchall(), 90)
            server.worker("training").kill()
        assert server.finished(run)["notes"] == []

    trials = server.api(f"{run}trials/")["results"]
    assert lineage(trials) == lineage(undisturbed)
    losses = [[trial["val_loss"] for trial in each] for each in (trials, undisturbed)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    assert database.execute("SELECT losses FROM searches_preparation").fetchall() == [(1,)]
    struck = database.execute("SELECT stage FROM searches_trial WHERE losses ORDER BY number")
    assert struck.fetchall() == [("root",), ("final",)]


def test_with_a_hub_that_refuses_or_hangs_a_search_starts_from_scratch(serve, lesions, tmp_path):
    with hub_server(tmp_path, tmp_path / "cache", "well") as hub:
        server = serve(**hub.environment, **THREADS)
        server.add_user()
        for mood in (403, "silent"):
            hub.mood = mood
            run = server.search(lesions, RACE)
            wait_for(lambda run=run: server.api(run)["notes"], 30)
            assert server.finished(run)["notes"] == [NO_WEIGHTS]


@pytest.mark.parametrize("mood", [503, "silent"])
def test_with_a_failing_hub_what_needs_its_weights_is_soon_refused(mood, lesions, tmp_path):
    train = ["train", lesions, "--model", BASELINE, "--out", tmp_path / "run"]
    with hub_server(tmp_path, tmp_path / "cache", mood) as hub:
        for arguments in (["weights", "--to", tmp_path / "saved"], train):
            done = mednas_with(hub, tmp_path, *arguments)
            assert done.returncode == 1 and "huggingface.co/timm" in done.stderr
            assert "Traceback" not in done.stderr
