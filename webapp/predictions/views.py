from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from nas_engine.core import limits
from webapp.accounts.models import Role
from webapp.common.forms import OptionsForm, saying_refusals
from webapp.datasets.forms import upload_field
from webapp.datasets.models import Upload
from webapp.predictions import services
from webapp.predictions.filters import PredictionFilter
from webapp.predictions.models import Batch, Prediction
from webapp.results.views import find_model
from webapp.searches.overview import size_rows

ROWS = 50
FILES_LISTED = 200


def _anyway() -> forms.BooleanField:
    hint = "Scans that look unlike the training scans are otherwise refused."
    return forms.BooleanField(label="Answer anyway", required=False, help_text=hint)


class PredictionForm(OptionsForm):
    file = forms.FileField(label="Scan", max_length=255)
    anyway = _anyway()
    mask = forms.FileField(required=False, max_length=255)
    box = forms.CharField(
        required=False, max_length=100, help_text="Left, top, right, bottom in pixels."
    )
    structure = forms.CharField(
        required=False,
        help_text="Only if the mask is an RTSTRUCT or SEG with several: which one, such as GTV.",
    )
    slices = forms.CharField(
        required=False, max_length=100, help_text="First and last, counted from 1, as 12-18."
    )


class BatchForm(OptionsForm):
    """The page's script sends the files ahead, with a progress bar, and fills in `upload`."""

    upload = upload_field()
    anyway = _anyway()
    most_bytes = property(lambda self: limits.UPLOAD_BYTES.value)

    def __init__(self, user: Any, data: Any) -> None:
        super().__init__(data)
        self.fields["upload"].queryset = Upload.objects.visible_to(user)  # type: ignore[attr-defined]


def model_page(request: HttpRequest, pk: int) -> HttpResponse:
    model = find_model(request, pk, Role.PREDICT)
    card = model.card()
    context = {
        "model": model,
        "card": card,
        "recipe": card.preprocessing,
        "form": PredictionForm(),
        "sizes": size_rows(model.run, model.summary),
    }
    return render(request, "predictions/model.html", context)


@require_POST
def predict(request: HttpRequest, pk: int) -> HttpResponse:
    return _answer(request, pk, "answer", partial(services.predict, user=request.user))


@require_POST
def explain(request: HttpRequest, pk: int) -> HttpResponse:
    return _answer(request, pk, "explanation", services.explain)


def batches(request: HttpRequest, pk: int) -> HttpResponse:
    model, form = (
        find_model(request, pk, Role.PREDICT),
        BatchForm(request.user, request.POST if request.method == "POST" else None),
    )
    if form.is_valid():
        with form.showing_errors():
            files: Any = request.FILES.getlist("file")
            return redirect(services.start_batch(model, request.user, files, **form.cleaned_data))
    page = Paginator(model.batches.visible_to(request.user), ROWS).get_page(request.GET.get("page"))
    context = {"model": model, "form": form, "batches": page, "recipe": model.card().preprocessing}
    return render(request, "predictions/batches.html", context)


def batch(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Batch.objects.visible_to(request.user), pk=pk)
    context = {
        "model": found.model,
        "batch": found,
        "listed": FILES_LISTED,
        "page": _page(request, found.predictions.order_by("pk")),
    }
    return render(request, "predictions/batch.html", context)


@require_POST
def cancel_batch(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Batch.objects.visible_to(request.user), pk=pk)
    with saying_refusals(request):
        services.cancel_batch(found, request.user)
    return redirect(found)


def history(request: HttpRequest, pk: int) -> HttpResponse:
    model = find_model(request, pk, Role.PREDICT)
    found = PredictionFilter(request.GET, model.predictions.visible_to(request.user))
    context = {
        "model": model,
        "form": found.form,
        "page": _page(request, found.qs),
        "deletable": found.qs.deletable_by(request.user).aggregate(Count("pk"), Max("pk")),
    }
    return render(request, "predictions/history.html", context)


def _page(request: HttpRequest, predictions: QuerySet[Prediction]) -> Page:
    rows = predictions.select_related("user").defer("slices")
    return Paginator(rows, ROWS).get_page(request.GET.get("page"))


def _answer(request: HttpRequest, pk: int, name: str, ask: Callable[..., object]) -> HttpResponse:
    model, form = find_model(request, pk, Role.PREDICT), PredictionForm(request.POST, request.FILES)
    context: dict[str, Any] = {"model": model, "form": form}
    if form.is_valid():
        with form.showing_errors():
            context[name] = ask(
                model, **form.cleaned_data | {"file": request.FILES.getlist("file")}
            )
    return render(request, f"predictions/{name}.html", context)
