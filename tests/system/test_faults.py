"""After any fault in mid-search, the run ends as an undisturbed one. `make faults` runs all."""

import json
import subprocess
import time

import psutil
import pytest
from redis import Redis

from tests.support import TINY, as_options, lineage
from tests.system.support import MEDNAS, environment_for, has_exited, wait_for

SEARCH = TINY | {"trials": 17, "search_epochs": 20}
# Two workers share two cores, and the reference has to add its numbers in the same order.
THREADS = {"OMP_NUM_THREADS": "1"}
RESUMES_WITHIN = 60


def search_alone(data, settings, folder):
    command = [*MEDNAS, "search", data, "--out", folder / "run", *as_options(settings), "--json"]
    return json.loads(subprocess.check_output(command, env=environment_for(folder, **THREADS)))


@pytest.fixture(scope="module")
def undisturbed(lesions, tmp_path_factory):
    return search_alone(lesions, SEARCH, tmp_path_factory.mktemp("undisturbed"))["trials"]


class Faults:
    def __init__(self, server, run, redis=None, postgres=None):
        self.server, self.run, self.redis, self.postgres = server, run, redis, postgres

    def trials(self, status):
        found = self.server.api(f"{self.run}trials/?status={status}")["results"]
        return {trial["number"]: trial for trial in found}

    def strike(self, fault):
        """In the middle of a trial. What was done stands, and what was in hand gets done."""
        wait_for(lambda: 1 < self.server.api(self.run)["standing"]["epochs_in_hand"] < 15)
        wait_for(lambda: self.trials("running"))
        done, in_hand = self.trials("done"), self.trials("running").keys()
        began = time.monotonic()
        getattr(self, fault)()
        limit = RESUMES_WITHIN - (time.monotonic() - began)
        wait_for(lambda: self.trials("done").keys() > done.keys() | in_hand, limit)
        assert self.trials("done").items() >= done.items()

    def worker_killed(self):
        self.server.worker("training").kill()

    def everything_killed(self):
        server = self.server
        everything = [server.process, *server.process.children(), *server.others]
        for process in everything:
            process.kill()
        wait_for(lambda: all(map(has_exited, everything)))
        server.start()

    def worker_frozen(self):
        frozen = self.server.worker("training")
        frozen.suspend()
        try:
            self.server.add_worker("--queue", "training")
            held = self.trials("running").keys()
            wait_for(lambda: self.trials("done").keys() >= held, RESUMES_WITHIN)
        finally:
            frozen.resume()

    def redis_emptied(self):
        with self.redis.away():
            time.sleep(3)

    def database_restarted(self):
        with self.postgres.away():
            time.sleep(3)

    def message_twice(self):
        broker = Redis.from_url(self.redis.url)
        broker.rpush("training", *wait_for(lambda: broker.lrange("training", 0, -1)) * 2)

    def write_fails(self):
        """As on a full disk: the kernel refuses the weights. The log is far smaller."""
        worker = self.server.worker("training")
        limits = worker.rlimit(psutil.RLIMIT_FSIZE)
        worker.rlimit(psutil.RLIMIT_FSIZE, (self.server.log.stat().st_size + 8000, limits[1]))
        wait_for(lambda: "could not write" in self.server.log.read_text())
        worker.rlimit(psutil.RLIMIT_FSIZE, limits)


def survive(faults, server, lesions, undisturbed, **services):
    server.add_user()
    run = server.search(lesions, SEARCH)
    victim = Faults(server, run, **services)
    for fault in faults:
        victim.strike(fault)
    server.finished(run)
    trials = server.api(f"{run}trials/")["results"]
    assert lineage(trials) == lineage(undisturbed)
    losses = [[trial["val_loss"] for trial in each] for each in (trials, undisturbed)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)


def test_one_search_survives_several(lab_stack, redis, postgres, serve, lesions, undisturbed):
    server = serve(**lab_stack, **THREADS, MEDNAS_LEASE_SECONDS="8")
    faults = ["redis_emptied", "database_restarted", "write_fails", "worker_frozen"]
    survive(faults, server, lesions, undisturbed, redis=redis, postgres=postgres)


@pytest.mark.faults
@pytest.mark.parametrize(
    "fault",
    [
        *("worker_killed", "everything_killed", "worker_frozen", "redis_emptied"),
        *("database_restarted", "message_twice", "write_fails"),
    ],
)
def test_on_postgresql_and_redis(fault, lab_stack, redis, postgres, serve, lesions, undisturbed):
    server = serve(**lab_stack, **THREADS)
    survive([fault], server, lesions, undisturbed, redis=redis, postgres=postgres)


@pytest.mark.faults
@pytest.mark.parametrize("fault", ["worker_killed", "everything_killed"])
def test_on_the_embedded_stack(fault, serve, lesions, undisturbed):
    survive([fault], serve(**THREADS), lesions, undisturbed)


@pytest.mark.faults
def test_a_cross_validation_survives_a_kill_in_a_fold(serve, lesions, tmp_path):
    settings = SEARCH | {"trials": 3, "folds": 2}
    alone = search_alone(lesions, settings, tmp_path / "alone")
    server = serve(**THREADS, MEDNAS_LEASE_SECONDS="5")
    server.add_user()
    run = server.search(lesions, settings)

    def later_trials_of_a_fold():
        running = server.api(f"{run}trials/?status=running")["results"]
        return [each for each in running if each["fold"] is not None and each["parent"] is not None]

    wait_for(later_trials_of_a_fold)
    server.worker("training").kill()
    server.finished(run)
    assert lineage(server.api(f"{run}trials/")["results"]) == lineage(alone["trials"])
    [pooled] = server.api("evaluations/?split=cv")["results"]
    metrics = server.finished(f"evaluations/{pooled['id']}/")["results"]["patient_level"]["metrics"]
    assert metrics["auc"] == pytest.approx(alone["cross_validation"]["auc"], abs=1e-3)


@pytest.mark.parametrize(
    "direction", ["to PostgreSQL", pytest.param("from PostgreSQL", marks=pytest.mark.faults)]
)
def test_a_backup_taken_during_a_search_restores_whole(
    direction, lab_stack, serve, lesions, picture, undisturbed, tmp_path
):
    before, after = ({}, lab_stack) if direction.startswith("to") else (lab_stack, {})
    old = serve(folder=tmp_path / "old", **before, **THREADS)
    old.add_user()
    old.finished(old.search(lesions, TINY | {"trials": 1}))
    old.finished(f"evaluations/{old.api('models/1/evaluate/', json={})['id']}/")
    scan = {"files": {"file": picture.read_bytes()}}
    answer = old.api("models/1/predict/", **scan)
    deleted = old.api("projects/", json={"name": "Deleted"})["id"]
    assert old.session.delete(f"{old.link}/api/v1/projects/{deleted}/").ok
    run = old.search(lesions, SEARCH)
    wait_for(lambda: old.api(f"{run}trials/?status=done")["count"] > 5)
    routes = ("runs/1/", "runs/1/trials/0/", "evaluations/2/", "predictions/1/", "datasets/")
    stored = [old.api(route) for route in routes]
    old.mednas("backup", file := tmp_path / "backup.tar")
    assert old.api(run)["status"] == "running" and file.stat().st_mode & 0o077 == 0
    old.stop()

    def restore(content):
        environment = environment_for(tmp_path / "new", **after)
        command = [*MEDNAS, "restore", "-"]
        return subprocess.run(command, input=content, env=environment, capture_output=True)

    assert restore(file.read_bytes()[: 512 * 400]).returncode == 1
    assert restore(file.read_bytes()).returncode == 0
    assert b"already has accounts" in restore(file.read_bytes()).stderr
    new = serve(folder=tmp_path / "new", **after, **THREADS)
    new.session = old.session
    assert [new.api(route) for route in routes] == stored
    assert new.api("models/1/predict/", **scan)["probabilities"] == answer["probabilities"]
    assert new.api("projects/", json={"name": "New"})["id"] > deleted
    new.finished(run)
    assert lineage(new.api(f"{run}trials/")["results"]) == lineage(undisturbed)
