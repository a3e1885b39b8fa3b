"""What the viewer's script asks for. Scrolling through slices would use up the API's rate limit."""

from collections.abc import Callable
from typing import Any, get_args

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache

from nas_engine.core.errors import InputError
from nas_engine.data.options import Axis
from webapp.datasets import viewer
from webapp.datasets.models import DatasetVersion
from webapp.datasets.views import find_dataset
from webapp.jobs.models import Status

LISTED = 100


class VersionForm(forms.Form):
    """A page goes on showing the version that it was opened on, whose scans it has numbered."""

    version = forms.IntegerField(min_value=1, max_value=2**31 - 1)


class ScansForm(VersionForm):
    search = forms.CharField(required=False, max_length=200)
    label = forms.CharField(required=False, strip=False)
    split = forms.CharField(required=False)
    page = forms.IntegerField(required=False)


class SliceForm(VersionForm):
    scan = forms.IntegerField(min_value=0)
    slice = forms.IntegerField(min_value=1, required=False)
    axis = forms.ChoiceField(choices=[(axis, axis) for axis in get_args(Axis)])


def scans(request: HttpRequest, pk: int) -> JsonResponse:
    return _answer(request, pk, ScansForm, _page_of_scans)


@never_cache
def slice_values(request: HttpRequest, pk: int) -> JsonResponse:
    return _answer(request, pk, SliceForm, viewer.slice_values)


def _page_of_scans(version: DatasetVersion, page: int | None, **wanted: str) -> dict[str, Any]:
    shown = Paginator(viewer.matching(version, **wanted), LISTED).get_page(page)
    return {
        "count": shown.paginator.count,
        "page": shown.number,
        "pages": shown.paginator.num_pages,
        "first": shown.start_index(),
        "scans": [viewer.described(*each) for each in shown],
    }


def _answer(
    request: HttpRequest, pk: int, kind: type[VersionForm], ask: Callable[..., dict[str, Any]]
) -> JsonResponse:
    dataset, form = find_dataset(request, pk), kind(request.GET)
    if not form.is_valid():
        return JsonResponse({"detail": form.errors.as_text()}, status=400)
    number = form.cleaned_data.pop("version")
    version = get_object_or_404(dataset.versions, number=number, status=Status.DONE)
    try:
        return JsonResponse(ask(version, **form.cleaned_data))
    except InputError as error:
        return JsonResponse({"detail": str(error)}, status=400)
