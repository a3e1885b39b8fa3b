import errno
import time
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from nas_engine.training import trial as trainer
from tests.web.support import current, drain, take_messages
from webapp.celery import app
from webapp.jobs.claims import Claim, shutting_down
from webapp.jobs.reconciler import reconcile
from webapp.searches.models import Trial
from webapp.searches.progression import count_time


@pytest.fixture
def trial(start):
    run = start()
    drain(until=run.trials.exists)
    return run.trials.get()


def age(trial, field):
    Trial.objects.filter(pk=trial.pk).update(**{field: timezone.now() - timedelta(minutes=5)})
    reconcile()


def test_a_job_is_claimed_once_and_kept_while_its_heart_beats(trial):
    assert Claim.take(Trial, trial.pk) and not Claim.take(Trial, trial.pk)
    reconcile()
    assert current(trial).status == "running"


def test_a_worker_that_wakes_after_its_lease_writes_nothing(trial):
    frozen = Claim.take(Trial, trial.pk)
    age(trial, "heartbeat")
    assert Claim.take(Trial, trial.pk)
    frozen.run()
    assert (current(trial).status, current(trial).attempt) == ("running", 2)
    assert not trial.epochs.exists() and not trial.run.workspace.weights(0).exists()


def test_a_job_that_kills_three_workers_fails(trial):
    for _ in range(3):
        assert Claim.take(Trial, trial.pk)
        age(trial, "heartbeat")
    drain()
    assert current(trial.run).status == "failed" and "died three times" in current(trial.run).error


def test_a_lost_message_is_sent_again(trial):
    assert take_messages()
    drain()
    assert current(trial).status == "queued"
    reconcile()
    drain()
    assert current(trial.run).done


def test_a_run_starts_though_the_broker_is_down(start, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(app, "send_task", lambda *_, **__: 1 / 0)
        run = start()
    reconcile()
    drain()
    assert current(run).done


@pytest.mark.parametrize(
    ("error", "times", "losses"),
    [
        (OSError(errno.ENOSPC, "No space left"), 5, 0),
        (OperationalError(), 5, 0),
        (KeyError(), 2, 2),
    ],
)
def test_a_failed_write_is_tried_again(trial, monkeypatch, error, times, losses):
    save, failures = trainer.save_network, [error] * times

    def failing(*arguments):
        if failures:
            raise failures.pop()
        save(*arguments)

    monkeypatch.setattr(trainer, "save_network", failing)
    for _ in range(times + 1):
        reconcile()
        drain()
    trial = current(trial)
    assert (trial.status, trial.error) == ("done", "")
    assert (trial.attempt, trial.losses) == (times + 1, losses)
    assert [epoch.number for epoch in trial.epochs.all()] == [1, 2]


def test_a_shutdown_hands_the_job_back_at_no_cost(trial):
    claim = Claim.take(Trial, trial.pk)
    shutting_down.set()
    try:
        claim.run()
        drain()
    finally:
        shutting_down.clear()
    assert (current(trial).status, current(trial).attempt, current(trial).losses) == (
        "queued",
        1,
        0,
    )


def test_two_workers_at_once_count_the_time_once(start):
    run, since = start(), time.time() - 100
    count_time(run, since)
    assert count_time(run, since).seconds == pytest.approx(100, abs=10)
