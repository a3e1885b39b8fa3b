import sqlite3
from zipfile import ZipFile

import psutil
import pytest

from tests.support import TINY, as_options, lineage
from tests.system.support import wait_for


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


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_search_on_redis_and_postgresql(redis_url, database_url, serve, hearts, tmp_path):
    server = serve(REDIS_URL=redis_url, DATABASE_URL=database_url)
    server.add_user()
    evolution = {"strategy": "evolution", "population": 4, "trials": 8}
    route = server.search(hearts, TINY | evolution)
    run = server.finished(route)
    trials = server.api(f"{route}trials/")["results"]
    assert [trial["parent"] is None for trial in trials] == [True] * 4 + [False] * 5
    assert server.api("runs/estimate/", json={"dataset": run["dataset"], "settings": evolution})[
        "seconds"
    ]
    with ZipFile(hearts) as archive:
        files = {"file": archive.read("images/synthetic-0-0.png")}
    answer = server.api(f"models/{run['model']}/predict/", files=files)
    assert answer["probabilities"].keys() == {"faint", "even", "patchy"}
    assert not list((tmp_path / "home").glob("*.sqlite3"))
