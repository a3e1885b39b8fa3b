"""A long import does not keep other people's jobs waiting."""

from contextlib import ExitStack
from threading import Event, Thread

import pytest

from tests.system.support import wait_for
from tests.web.support import current, drain, teammate
from webapp.datasets.models import DatasetVersion
from webapp.jobs import claims, sharing
from webapp.jobs.roster import InHand, this_worker


@pytest.fixture
def sharing_at_once(monkeypatch):
    monkeypatch.setattr(sharing, "ALONE_SECONDS", 0)
    monkeypatch.setattr(sharing, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(sharing, "shutting_down", stop := Event())
    thread = Thread(target=sharing.keep_sharing)
    yield thread.start
    stop.set()
    thread.join()


def test_a_scoring_and_a_batch_end_during_someone_elses_import(
    finished, api, dataset, picture, sharing_at_once, monkeypatch
):
    _, colleague = teammate(api, finished.version.dataset.project_id, "member")
    model, read, seen = f"/api/v1/models/{finished.model.pk}/", DatasetVersion.read, []

    def endless(version, *arguments):
        monkeypatch.setattr(DatasetVersion, "read", read)
        own = api.post(f"{model}batches/", {"file": picture.open("rb")}).json()["id"]
        batch = colleague.post(f"{model}batches/", {"file": picture.open("rb")}).json()["id"]
        scoring = colleague.post(f"{model}evaluate/").json()["id"]
        sharing_at_once()
        for route in (f"batches/{batch}/", f"evaluations/{scoring}/"):
            wait_for(lambda r=route: api.get(f"/api/v1/{r}").json()["status"] == "done", 30)
        seen.append(api.get(f"/api/v1/batches/{own}/").json()["status"])
        return read(version, *arguments)

    monkeypatch.setattr(DatasetVersion, "read", endless)
    api.post(f"/api/v1/datasets/{dataset}/reimport/")
    long = DatasetVersion.objects.get(number=2)
    drain(until=lambda: current(long).done)
    assert seen == ["queued"] and (current(long).attempt, current(long).losses) == (1, 0)


def test_jobs_share_only_with_a_long_one_and_only_a_few_at_once(api, dataset):
    api.post(f"/api/v1/datasets/{dataset}/reimport/")

    def is_shared(*in_hand):
        with ExitStack() as stack:
            for job in in_hand:
                stack.enter_context(this_worker.working_on(job))
            return isinstance(sharing.next_beside(), claims.Claim), this_worker.doing

    long = [InHand("batch", "imports", -person, since=-100) for person in range(1, 5)]
    assert is_shared() == (False, "")
    assert is_shared(InHand("batch", "imports", -1)) == (False, "batch")
    assert is_shared(InHand("trial", "training", -1, since=-100)) == (False, "trial")
    assert is_shared(*long) == (False, "batch and 3 more")
    assert is_shared(*long[:3]) == (True, "batch and 2 more")
