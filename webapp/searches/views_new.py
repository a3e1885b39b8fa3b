"""The form that starts a run, with its estimate and preview."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from nas_engine.core.validation import as_text
from nas_engine.core.wording import in_words
from nas_engine.settings.config import Settings
from webapp.datasets.models import DatasetVersion
from webapp.searches import services
from webapp.searches.forms import RunForm, choice_of
from webapp.searches.models import Run

# A run that is likely to take longer than this is started only after a question.
LONG_SECONDS = 12 * 3600


def start(request: HttpRequest) -> HttpResponse:
    original = _original(request)
    initial = _values_of(original) if original else {"dataset": request.GET.get("dataset")}
    form = RunForm(request.user, request.POST or None, initial=initial)
    if form.is_valid():
        preset, name = form.cleaned_data["preset"], form.cleaned_data["name"]
        with form.showing_errors():
            version, overrides = form.version(), form.overrides()
            settings = services.settings_for(version, preset, overrides)
            _ask_if_long(form, services.estimate_seconds(version, settings))
            run = services.start_run(
                request.user, version.dataset, preset, overrides, name, version.number
            )
            return redirect(run)
    return render(request, "searches/new.html", {"form": form, "original": original})


def estimate(request: HttpRequest) -> HttpResponse:
    return _answer(request, "searches/estimate.html", services.estimate_seconds)


def preview(request: HttpRequest) -> HttpResponse:
    return _answer(request, "searches/preview.html", services.preview)


def _answer(
    request: HttpRequest, template: str, ask: Callable[[DatasetVersion, Settings], object]
) -> HttpResponse:
    """Render what `ask` says of the form as it is filled in so far."""
    form = RunForm(request.user, request.GET)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with form.showing_errors():
            version = form.version()
            settings = services.settings_for(version, form.cleaned_data["preset"], form.overrides())
            context |= {"settings": settings, "answer": ask(version, settings)}
    return render(request, template, context)


def _ask_if_long(form: RunForm, seconds: float) -> None:
    if seconds > LONG_SECONDS:
        question = f"This will take about {in_words(seconds)}. To make it shorter, set Minutes."
        form.answer_to(question, {"start": "Start it anyway"})


def _original(request: HttpRequest) -> Run | None:
    like = request.GET.get("like", "")
    if not like.isdecimal():
        return None
    return get_object_or_404(Run.objects.visible_to(request.user), pk=like)


def _values_of(run: Run) -> dict[str, Any]:
    typed = {name: "none" if v is None else as_text(v) for name, v in run.overrides.items()}
    chosen = {"dataset": choice_of(run.version), "preset": run.preset}
    return {"folds": "none"} | typed | chosen | {"compare": run.settings.compare}
