import pytest
from django.test import Client
from rest_framework.test import APIClient

from tests.support import TINY
from tests.web.support import drain, upload
from webapp.accounts.services import add_user, create_token
from webapp.celery import QUEUES, app, declare_queues
from webapp.searches.models import Run


@pytest.fixture(autouse=True)
def empty_server(transactional_db):
    declare_queues()
    with app.connection_for_write() as connection:
        for queue in QUEUES:
            connection.default_channel.queue_purge(queue)


def clients(name):
    user, pages = add_user(name), Client()
    pages.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return pages, APIClient(HTTP_AUTHORIZATION=f"Token {create_token(user)}")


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
