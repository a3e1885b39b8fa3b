"""Whose job comes next: that of the person who has lately had the least of the workers' time."""

import time
from collections import defaultdict
from typing import NamedTuple

from django.db.models import F, Min, Value
from django.db.models.functions import Greatest, Power

from webapp.jobs.models import Job, Status, Usage, job_models

# Use fades, so that yesterday's long search costs its owner nothing today.
HALF_LIFE_SECONDS = 300


class Waiting(NamedTuple):
    person: int
    model: type[Job]
    pk: int


def in_turn(queue: str) -> list[Waiting]:
    """Each person's oldest waiting job of each kind, in the order that they should start."""
    found = []
    for model in job_models(queue):
        waiting = model._default_manager.filter(status=Status.QUEUED).order_by()
        firsts = waiting.values_list(model.user_path).annotate(Min("created"), Min("pk"))
        found += [(since, Waiting(person or 0, model, pk)) for person, since, pk in firsts]
    used = usage(queue) if len(found) > 1 else defaultdict(float)
    return [job for _, job in sorted(found, key=lambda each: (used[each[1].person], each[0]))]


def someone_is_owed(queue: str, person: int) -> bool:
    used = usage(queue)
    return any(used[job.person] < used[person] for job in in_turn(queue))


def usage(queue: str) -> dict[int, float]:
    now, rows = time.time(), Usage.objects.filter(queue=queue)
    faded = {r.person: r.seconds * 0.5 ** ((now - r.at) / HALF_LIFE_SECONDS) for r in rows}
    return defaultdict(float, faded)


def charge(queue: str, person: int, seconds: float) -> None:
    now, row = time.time(), Usage.objects.filter(queue=queue, person=person)
    # Bounded, since PostgreSQL refuses a power that underflows.
    fading = Power(2.0, Greatest((F("at") - now) / HALF_LIFE_SECONDS, Value(-100.0)))
    if not row.update(seconds=F("seconds") * fading + seconds, at=now):
        Usage.objects.get_or_create({"seconds": seconds, "at": now}, queue=queue, person=person)
