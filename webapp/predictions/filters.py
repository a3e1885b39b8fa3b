"""Finding predictions, alike on the History page and in the API."""

from django_filters import CharFilter, FilterSet

from webapp.common.filters import IdFilter


class PredictionFilter(FilterSet):
    model = IdFilter()
    batch = IdFilter()
    label = CharFilter()
    search = CharFilter("file", "icontains")
