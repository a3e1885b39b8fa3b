"""A worker in the test's own process, fed by the real broker."""

from django.test import Client
from django.urls import URLResolver, get_resolver
from rest_framework.test import APIClient

from webapp.accounts.services import add_user, create_token
from webapp.celery import QUEUES, app
from webapp.jobs.queueing import nudge
from webapp.jobs.tasks import take_turn


def take_messages():
    taken = []
    with app.connection_for_read() as connection:
        for queue in QUEUES:
            while message := connection.default_channel.basic_get(queue, no_ack=True):
                taken.append(message.payload[0])
    return taken


def drain(arrange=list, until=lambda: False):
    """Work until nothing is left. `arrange` may reorder or repeat the waiting messages."""
    waiting = []
    while not until() and (waiting := waiting + arrange(take_messages())):
        take_turn(*waiting.pop(0))
    for message in waiting:
        nudge(*message)


def upload(api, path, **fields):
    with path.open("rb") as file:
        response = api.post("/api/v1/datasets/", {"file": file, **fields})
    assert response.status_code == 201, response.json()
    drain()
    return api.get(f"/api/v1/datasets/{response.json()['id']}/").json()


def csv_text(reply):
    """Of a table, whether or not it was streamed."""
    return reply.getvalue().decode("utf-8-sig")


def current(row):
    return type(row).objects.get(pk=row.pk)


def clients(name, admin=False):
    """A new account's browser and script."""
    user, pages = add_user(name, admin), Client()
    pages.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return pages, APIClient(HTTP_AUTHORIZATION=f"Token {create_token(user)}")


def teammate(owner_api, project, role, name=None):
    joined = clients(name := name or role)
    body = {"user": name, "role": role}
    assert owner_api.post(f"/api/v1/projects/{project}/members/", body).status_code == 204
    return joined


def routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)
