from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from nas_engine.data.findings import summarised
from webapp.accounts.audit import record
from webapp.accounts.models import Action
from webapp.common.forms import saying_refusals
from webapp.datasets import services
from webapp.datasets.corrections import CorrectionForm
from webapp.datasets.forms import AnswerForm, NameForm, UnitForm, UploadForm
from webapp.datasets.models import Dataset

CONTROLS = {"cancel": services.cancel_import, "discard": services.discard_attempts}


def upload(request: HttpRequest) -> HttpResponse:
    form = UploadForm(
        request.user,
        request.POST or None,
        request.FILES or None,
        initial={"project": request.GET.get("project")},
    )
    if form.is_valid():
        with form.showing_errors():
            source, options = form.source(), form.options()
            return redirect(services.create_dataset(request.user, options=options, **source))
    return render(request, "datasets/upload.html", {"form": form})


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = find_dataset(request, pk)
    if (form := AnswerForm(request.POST or None)).is_valid():
        with saying_refusals(request):
            services.answer(dataset, **form.cleaned_data)
        return redirect(dataset)
    context: dict[str, Any] = {"dataset": dataset}
    if dataset.usable and (summary := dataset.usable.summary):
        # Summaries of manifest format 1 have their problems ungrouped.
        context["findings"] = summary.get("findings") or summarised([], summary["problems"])
    return render(request, "datasets/detail.html", context)


def rename(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = find_dataset(request, pk)
    form = NameForm(request.POST or None, initial={"name": dataset.name})
    if form.is_valid():
        services.rename(dataset, **form.cleaned_data)
        return redirect(dataset)
    return render(request, "datasets/rename.html", {"dataset": dataset, "form": form})


@require_POST
def control(request: HttpRequest, pk: int) -> HttpResponse:
    dataset, act = find_dataset(request, pk), CONTROLS.get(request.POST.get("action", ""))
    if act is None:
        raise Http404
    with saying_refusals(request):
        act(dataset)
    return redirect(dataset)


@require_POST
def declare_unit(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = find_dataset(request, pk)
    if (form := UnitForm(request.POST)).is_valid():
        with saying_refusals(request):
            services.declare_unit(dataset, form.cleaned_data["unit"] or None)
    return redirect(dataset)


def progress(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = find_dataset(request, pk)
    if not dataset.latest.active:
        return HttpResponseClientRefresh()
    return render(request, "datasets/progress.html", {"dataset": dataset})


def problems(request: HttpRequest, pk: int) -> HttpResponse:
    """The whole list, of which the page shows the beginning."""
    version = find_dataset(request, pk).usable
    if version is None:
        raise Http404
    record(request.user, Action.DOWNLOAD, f"datasets/{pk}/problems", version.dataset)
    return HttpResponse("\n".join(version.manifest().problems), "text/plain; charset=utf-8")


def correct(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = find_dataset(request, pk)
    form = CorrectionForm(dataset, request.POST or None, request.FILES or None)
    if form.is_outdated():
        messages.warning(request, "Nothing was changed: it was imported again meanwhile.")
        return redirect("correct-dataset", pk)
    if form.is_valid():
        with form.showing_errors():
            sheet, removed = form.cleaned_data["new_sheet"], form.cleaned_data["remove_sheets"]
            services.import_again(dataset, form.options(), sheet, removed)
            return redirect(dataset)
    return render(request, "datasets/correct.html", {"dataset": dataset, "form": form})


def find_dataset(request: HttpRequest, pk: int) -> Dataset:
    return get_object_or_404(Dataset.objects.visible_to(request.user), pk=pk)
