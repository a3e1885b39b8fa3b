from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from webapp.common.forms import OptionsForm
from webapp.predictions import services
from webapp.results.models import TrainedModel
from webapp.results.services import usable_models
from webapp.searches.overview import size_rows

RECENT = 10


class PredictionForm(OptionsForm):
    file = forms.FileField(label="Scan", max_length=255)
    mask = forms.FileField(required=False, max_length=255)
    box = forms.CharField(
        required=False, max_length=100, help_text="Left, top, right, bottom in pixels."
    )
    slices = forms.CharField(
        required=False, max_length=100, help_text="First and last, counted from 1, as 12-18."
    )


def model_page(request: HttpRequest, pk: int) -> HttpResponse:
    model = _find(request, pk)
    context = {
        "model": model,
        "recipe": model.card().preprocessing,
        "form": PredictionForm(),
        "sizes": size_rows(model.run, model.summary),
        "recent": model.predictions.all()[:RECENT],
    }
    return render(request, "predictions/model.html", context)


@require_POST
def predict(request: HttpRequest, pk: int) -> HttpResponse:
    model, form = _find(request, pk), PredictionForm(request.POST, request.FILES)
    prediction = None
    if form.is_valid():
        with form.showing_errors():
            prediction = services.predict(model, request.user, **form.cleaned_data)
    return render(request, "predictions/answer.html", {"form": form, "prediction": prediction})


def _find(request: HttpRequest, pk: int) -> TrainedModel:
    return get_object_or_404(usable_models().visible_to(request.user), pk=pk)
