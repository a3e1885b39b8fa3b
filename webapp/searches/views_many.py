"""The pages across runs."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from nas_engine.core.errors import InputError
from webapp.datasets.models import Dataset
from webapp.searches import side_by_side
from webapp.searches.filters import RunFilter
from webapp.searches.models import Run

ROWS = 50


def index(request: HttpRequest) -> HttpResponse:
    runs = Run.objects.visible_to(request.user).select_related("version__dataset", "model")
    found = RunFilter(request.GET, runs.select_related("compared_with__version__dataset"))
    context = {
        "form": found.form,
        "runs": Paginator(found.qs, ROWS).get_page(request.GET.get("page")),
        "datasets": Dataset.objects.visible_to(request.user),
    }
    return render(request, "searches/index.html", context)


def compare(request: HttpRequest) -> HttpResponse:
    ids = [int(each[:9]) for each in request.GET.getlist("run") if each.isdecimal()]
    try:
        runs = side_by_side.chosen_runs(request.user, ids)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("runs")
    context = {
        "runs": runs,
        "rows": [list(row.values()) for row in side_by_side.rows(runs)[1:]],
        "query": "&".join(f"run={run.pk}" for run in runs),
        "file_name": "-".join(["runs", *(str(run.pk) for run in runs)]),
        "same_data": len({run.version_id for run in runs}) == 1,
    }
    return render(request, "searches/compare.html", context)
