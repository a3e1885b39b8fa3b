"""The pages of a model's evidence."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from nas_engine.core.errors import InputError
from nas_engine.evidence.study import Study
from nas_engine.evidence.withdrawals import LONGEST_REASON, withdrawal_of
from webapp.accounts.models import Role
from webapp.results import evidence
from webapp.results.forms import ExternalForm, ThresholdForm
from webapp.results.models import Evaluation, TrainedModel
from webapp.results.services import usable_models


def model_evidence(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, find_model(request, pk))


def evaluation(request: HttpRequest, pk: int) -> HttpResponse:
    shown = _find_evaluation(request, pk)
    return _page(request, shown.model, shown)


def progress(request: HttpRequest, pk: int) -> HttpResponse:
    """Until the baselines and controls are scored too, since the page compares with them."""
    shown = _find_evaluation(request, pk)
    if not evidence.is_under_way(shown):
        return HttpResponseClientRefresh()
    return render(request, "results/progress.html", {"shown": shown})


@require_POST
def score_test(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        return redirect(evidence.evaluate(find_model(request, pk), request.user))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("evidence", pk)


def score_external(request: HttpRequest, pk: int) -> HttpResponse:
    model = find_model(request, pk)
    form = ExternalForm(model, request.user, request.POST or None, request.GET.get("dataset", ""))
    if form.is_valid():
        with form.showing_errors():
            dataset = form.cleaned_data["dataset"]
            return redirect(evidence.evaluate(model, request.user, dataset, form.class_map()))
    return render(request, "results/external.html", {"model": model, "form": form})


@require_POST
def threshold(request: HttpRequest, pk: int) -> HttpResponse:
    model = find_model(request, pk)
    form = ThresholdForm(model, {} if "reset" in request.POST else request.POST)
    if form.is_valid():
        with form.showing_errors():
            evidence.set_threshold(model, **form.chosen())
            messages.success(request, model.card().rule)
            return redirect(model.evaluations.get(name="val"))
    return _page(request, model, threshold_form=form)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    shown = _find_evaluation(request, pk)
    try:
        evidence.withdraw(shown, request.user, request.POST.get("reason", ""))
    except InputError as error:
        messages.error(request, str(error))
    return redirect(shown)


def find_model(request: HttpRequest, pk: int, role: Role = Role.MEMBER) -> TrainedModel:
    return get_object_or_404(usable_models().visible_to(request.user, role), pk=pk)


def _find_evaluation(request: HttpRequest, pk: int) -> Evaluation:
    return get_object_or_404(Evaluation.objects.visible_to(request.user), pk=pk)


def _page(
    request: HttpRequest, model: TrainedModel, shown: Evaluation | None = None, **forms: Any
) -> HttpResponse:
    visible = Evaluation.objects.visible_to(request.user).filter(model=model)
    evaluations = {each.name: each for each in visible.select_related("version__dataset", "user")}
    shown = shown or evaluations.get("cv") or evaluations.get("test") or evaluations["val"]
    study = evidence.study_of(model)
    context = {
        "model": model,
        "evaluations": evaluations,
        "shown": shown,
        "under_way": evidence.is_under_way(shown),
        **_results(study, shown, evidence.visible_scorings(study, model, request.user)),
        "tabs": [(each, _tab(study, each)) for each in evaluations.values()],
        "longest_reason": LONGEST_REASON,
        "scored_before": study.models_scored("test"),
        "comparisons": len(study.others),
        "unscored": any(not other.folder("test").exists() for other in study.others),
        "test_scans": (model.run.version.summary or {})["splits"]["test"],
        "threshold_form": ThresholdForm(model),
    }
    return render(request, "results/evidence.html", context | forms)


def _tab(study: Study, evaluation: Evaluation) -> str:
    from nas_engine.evidence.overview import title_of

    if not (evaluation.done and evaluation.version):
        return f"{evaluation}, failed" if evaluation.error else str(evaluation)
    title = title_of(study, evaluation.name).removeprefix("External dataset ")
    return f"{title}, withdrawn" if withdrawal_of(study, evaluation.name) else title


def _results(study: Study, shown: Evaluation, scorings: list[str]) -> dict[str, Any]:
    from nas_engine.evidence.report.document import headline, section
    from nas_engine.evidence.results import results

    def picture(mistake: Any, heat: bool) -> str:
        return (
            reverse("api-evaluation-mistake", args=[shown.pk, mistake.number])
            + "?heat_map=true" * heat
        )

    if not shown.done:
        return {}
    found = results(study, shown.name)
    return {
        "headline": headline(study, scorings) if study.scorings() != ["val"] else "",
        "section": section(study, found, picture),
        "withdrawn": found.withdrawn,
    }
