"""The pages of a run and of its trials."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from nas_engine.core.validation import as_text
from webapp.common.forms import saying_refusals
from webapp.searches import services
from webapp.searches.forms import DescriptionForm
from webapp.searches.models import Run
from webapp.searches.overview import exported_model, is_live, overview, stamp, trial_drawings

CHILDREN_LISTED = 30


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    run = _find(request, pk)
    settings = {name: as_text(value) for name, value in run.settings if value is not None}
    return render(request, "searches/run.html", overview(run) | {"settings": settings})


def live(request: HttpRequest, pk: int) -> HttpResponse:
    """A page at rest asks too, since its run may be resumed or deleted elsewhere."""
    run = _find(request, pk)
    if request.GET.get("seen") == stamp(run) and not is_live(run):
        return HttpResponse(status=204)
    return render(request, "searches/live.html", overview(run))


@require_POST
def control(request: HttpRequest, pk: int) -> HttpResponse:
    run, act = _find(request, pk), services.CONTROLS.get(request.POST.get("action", ""))
    if act is None:
        raise Http404
    with saying_refusals(request):
        act(run)
    return redirect(run)


def describe(request: HttpRequest, pk: int) -> HttpResponse:
    run = _find(request, pk)
    form = DescriptionForm(request.POST or None, initial={"name": run.name, "comment": run.comment})
    if form.is_valid():
        services.describe(run, **form.cleaned_data)
        return redirect(run)
    return render(request, "searches/describe.html", {"run": run, "form": form})


def trial(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    row = get_object_or_404(_find(request, pk).trials.select_related("parent"), number=number)
    context = {
        "trial": row,
        "role": row.as_value().spec.role,
        "outline": row.as_value().spec.architecture.outline(),
        "drawings": trial_drawings(row),
        "children": row.children.only("run", "number", "parent")[:CHILDREN_LISTED],
        "members": (exported_model(row.run) or {}).get("members", []),
        "epochs": row.epochs.count(),
    }
    return render(request, "searches/trial.html", context)


@require_POST
def train(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    row = get_object_or_404(_find(request, pk).trials, number=number)
    with saying_refusals(request):
        return redirect(services.train_fully(request.user, row))
    return redirect(row)


def _find(request: HttpRequest, pk: int) -> Run:
    runs = Run.objects.visible_to(request.user).select_related("version__dataset", "preparation")
    return get_object_or_404(runs, pk=pk)
