import json
import socket
import sqlite3

import pytest
from safetensors import safe_open

from tests.support import TINY, as_options, lineage
from tests.system.support import has_exited, wait_for


def test_a_worker_killed_mid_trial_loses_and_repeats_nothing(serve, mednas, lesions, tmp_path):
    settings = TINY | {"trials": 5, "search_epochs": 40}
    server = serve(MEDNAS_LEASE_SECONDS="6")
    server.add_user()
    run, worker = server.search(lesions, settings), server.worker("training")
    database = sqlite3.connect(tmp_path / "home" / "mednas.sqlite3")
    under_way = """SELECT trial.number FROM searches_trial trial JOIN searches_epoch epoch
        ON epoch.trial_id = trial.id WHERE status = 'running' AND trial.number > 1
        GROUP BY trial.number HAVING count(*) < 25"""
    [(victim,)] = wait_for(lambda: database.execute(under_way).fetchall())
    worker.kill()
    before = server.api(f"{run}trials/")["results"][:victim]

    server.finished(run)
    trials = server.api(f"{run}trials/")["results"]
    assert trials[:victim] == before and {trial["status"] for trial in before} == {"done"}
    attempts = dict(database.execute("SELECT number, attempt FROM searches_trial"))
    assert attempts == dict.fromkeys(range(6), 1) | {victim: 2}
    undisturbed = mednas(
        "search", lesions, "--out", tmp_path / "run", *as_options(settings), "--json"
    )
    assert lineage(trials) == lineage(undisturbed["trials"])
    assert trials[-1]["val_loss"] == pytest.approx(undisturbed["trials"][-1]["val_loss"], abs=1e-4)

    workers = server.process.children()
    server.process.kill()
    server.process.wait()
    wait_for(lambda: all(map(has_exited, workers)))


def test_sigterm_stops_everything_and_keeps_every_whole_epoch(serve, lesions):
    server = serve()
    server.add_user()
    run = server.search(lesions, TINY | {"model": "start", "final_epochs": 10000})
    wait_for(lambda: server.api(run)["standing"]["epochs_in_hand"] > 5)
    everything = [server.process, *server.process.children()]
    server.process.terminate()
    wait_for(lambda: all(map(has_exited, everything)), seconds=10)

    database = sqlite3.connect(server.home / "mednas.sqlite3")
    assert database.execute("SELECT status, losses FROM searches_trial").fetchall() == [
        ("queued", 0)
    ]
    [checkpoint] = server.home.rglob("*.checkpoint.safetensors")
    with safe_open(checkpoint, "np") as file:
        saved = json.loads(file.metadata()["tally"])["epochs"]
    assert database.execute("SELECT count(*) FROM searches_epoch").fetchone() == (saved,)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("MEDNAS_DEVICE", "cuda:99", "cuda:99 is not here"),
        ("REDIS_URL", "redis://127.0.0.1:{port}/0", "REDIS_URL cannot be reached"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:{port}/x", "cannot be reached"),
    ],
)
def test_what_is_missing_stops_the_server_at_its_start(name, value, cause, serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = serve(**{name: value.format(port=closed.getsockname()[1])})
        assert server.process.wait(120) == 1
    assert cause in server.log.read_text() and "hunter2" not in server.log.read_text()


def test_a_body_too_large_for_the_disk_is_refused_before_it_is_sent(serve):
    server = serve("serve", "--no-workers", MEDNAS_MIN_FREE_BYTES=str(10**18))
    server.add_user()
    reply = server.announce("/api/v1/datasets/", 10**9).getresponse()
    assert reply.status == 413 and "nearly full" in json.load(reply)["detail"]
    small = server.session.post(
        f"{server.link}/api/v1/models/1/predict/", files={"file": bytes(10**6)}
    )
    assert small.status_code == 404
