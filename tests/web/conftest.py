import pytest
from django.core.cache import cache

from tests.support import TINY
from tests.web.support import clients, drain, upload
from webapp.celery import QUEUES, app, declare_queues
from webapp.jobs import claims
from webapp.jobs.roster import this_worker
from webapp.searches.models import Run


@pytest.fixture(autouse=True)
def empty_server(transactional_db, monkeypatch):
    cache.clear()
    monkeypatch.setattr(this_worker, "queues", list(QUEUES))
    monkeypatch.setattr(claims, "RETRY_SECONDS", 0)
    declare_queues()
    with app.connection_for_write() as connection:
        for queue in QUEUES:
            connection.default_channel.queue_purge(queue)


@pytest.fixture
def owner():
    return clients("owner")


@pytest.fixture
def outsider():
    return clients("outsider")


@pytest.fixture
def pages(owner):
    return owner[0]


@pytest.fixture
def api(owner):
    return owner[1]


@pytest.fixture
def dataset(api, lesions):
    return upload(api, lesions)["id"]


@pytest.fixture
def start(api, dataset):
    def start(**settings):
        body = {"dataset": dataset, "settings": TINY | {"trials": 3} | settings}
        response = api.post("/api/v1/runs/", body, format="json")
        assert response.status_code == 201, response.json()
        return Run.objects.get(pk=response.json()["id"])

    return start


@pytest.fixture
def finished(start):
    run = start()
    drain()
    return Run.objects.get(pk=run.pk)
