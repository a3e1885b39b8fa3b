"""Deleting many of a model's recorded predictions at once, from its History page."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from nas_engine.core.wording import counted
from webapp.accounts.audit import record
from webapp.accounts.models import Action, Role
from webapp.housekeeping.erasing import erase_old_rows
from webapp.predictions.filters import PredictionFilter
from webapp.results.views import find_model


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    """The ticked ones, or all that the search found. `up_to` spares those made since it did."""
    model = find_model(request, pk, Role.PREDICT)
    found = PredictionFilter(request.GET, model.predictions.deletable_by(request.user))
    if newest := _ids(request, "up_to"):
        rows = found.qs.filter(pk__lte=newest[0]) if found.is_valid() else found.qs.none()
    else:
        rows = found.qs.filter(pk__in=_ids(request, "prediction"))
    with transaction.atomic():
        if count := rows.delete()[0]:
            what = counted(count, "prediction")
            record(request.user, Action.DELETION, f"{what} of model {model.pk}", model)
            transaction.on_commit(erase_old_rows, robust=True)
            messages.success(request, f"Deleted {what}.")
        else:
            messages.warning(request, "Nothing was deleted. Tick the predictions to delete.")
    return redirect(f"{reverse('history', args=[pk])}?{request.GET.urlencode()}")


def _ids(request: HttpRequest, name: str) -> list[int]:
    return [int(each) for each in request.POST.getlist(name) if each.isdecimal() and len(each) < 19]
