"""The pages that belong to no one app."""

from django.contrib.auth.decorators import login_not_required
from django.core.paginator import Paginator
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from webapp.accounts.models import Membership, Role
from webapp.datasets.models import Dataset
from webapp.results.services import usable_models
from webapp.searches.models import Run

ROWS = 20


def home(request: HttpRequest) -> HttpResponse:
    datasets = Dataset.objects.visible_to(request.user).select_related("project")
    datasets = datasets.prefetch_related("versions")
    runs = Run.objects.visible_to(request.user).filter(compared_with=None)
    runs = runs.select_related("version__dataset", "model")
    only_predicts = Membership.objects.filter(user=request.user.pk, role=Role.PREDICT)
    shared = usable_models().filter(
        run__version__dataset__project__in=only_predicts.values("project")
    )
    shared = shared.filter(run__compared_with=None).select_related("run__version__dataset__project")
    context = {
        "shared": Paginator(shared, ROWS).get_page(request.GET.get("shared")),
        "datasets": Paginator(datasets, ROWS).get_page(request.GET.get("datasets")),
        "runs": Paginator(runs, ROWS).get_page(request.GET.get("runs")),
    }
    return render(request, "home.html", context)


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return HttpResponse("The database is unreachable.", "text/plain", status=503)
    return HttpResponse("ok", "text/plain")
