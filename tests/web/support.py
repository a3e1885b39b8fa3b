"""A worker in the test's own process, fed by the real broker."""

from webapp.celery import QUEUES, app
from webapp.jobs.tasks import run_job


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
        run_job(*waiting.pop(0))


def upload(api, path, **fields):
    with path.open("rb") as file:
        response = api.post("/api/v1/datasets/", {"file": file, **fields})
    assert response.status_code == 201, response.json()
    drain()
    return api.get(f"/api/v1/datasets/{response.json()['id']}/").json()


def current(row):
    return type(row).objects.get(pk=row.pk)
