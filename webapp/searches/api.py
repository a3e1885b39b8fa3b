from collections.abc import Callable

from django.shortcuts import get_object_or_404
from django.utils.decorators import method_decorator
from django.views.decorators.gzip import gzip_page
from django_filters.utils import translate_validation
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from nas_engine.settings.config import Settings
from webapp.accounts.owned import OwnedViewSet
from webapp.charts.changes import by_kind
from webapp.common.tags import png_url
from webapp.datasets.models import DatasetVersion
from webapp.datasets.services import ready_version
from webapp.searches import overview, services, side_by_side
from webapp.searches.filters import RunFilter, TrialFilter
from webapp.searches.models import Run, Trial
from webapp.searches.serializers import (
    ChangeSerializer,
    ChangesSerializer,
    ChosenRunsSerializer,
    DescriptionSerializer,
    EstimateSerializer,
    NewRunSerializer,
    PreviewSerializer,
    RunDetailSerializer,
    RunSerializer,
    SettingsSerializer,
    SizeSerializer,
    TreeSerializer,
    TrialDetailSerializer,
    TrialSerializer,
)

ROWS = {"type": "array", "items": {"type": "object"}}


class RunViewSet(OwnedViewSet):
    queryset = Run.objects.select_related(
        "version__dataset", "preparation", "model", "user"
    ).prefetch_related("comparisons")
    filterset_class = RunFilter
    tables = ("list", "trials", "changes", "sizes", "compare")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return RunSerializer if self.action == "list" else RunDetailSerializer

    @extend_schema(request=NewRunSerializer)
    def create(self, request: Request) -> Response:
        """Start a search, or with `settings.model` the training of one fixed network."""
        given = self.given(NewRunSerializer)
        described = (given[key] for key in ("preset", "overrides", "name", "dataset_version"))
        run = services.start_run(request.user, given["dataset"], *described)
        return Response(RunDetailSerializer(run).data, status=201)

    @extend_schema(request=ChangesSerializer, responses={201: RunDetailSerializer})
    @action(["post"], detail=True)
    def clone(self, request: Request, pk: int) -> Response:
        """Start a run like this one, with any changes given."""
        original, given = self.get_object(), self.given(ChangesSerializer)
        changes = (given[key] for key in ("overrides", "name", "dataset_version"))
        run = services.clone_run(request.user, original, *changes)
        return Response(RunDetailSerializer(run).data, status=201)

    @extend_schema(request=NewRunSerializer, responses=EstimateSerializer)
    @action(["post"], detail=False)
    def estimate(self, request: Request) -> Response:
        """How long such a run would take on one worker. Starts nothing."""
        return Response({"seconds": services.estimate_seconds(*self._described())})

    @extend_schema(request=NewRunSerializer, responses=PreviewSerializer(many=True))
    @action(["post"], detail=False, pagination_class=None, filterset_class=None)
    def preview(self, request: Request) -> Response:
        """A few training images as such a run would see them. Starts nothing."""
        images = services.preview(*self._described())
        return Response([{"caption": caption, "image": png_url(png)} for caption, png in images])

    @extend_schema(request=DescriptionSerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename it, or change its comment."""
        services.describe(self.get_object(), **self.given(DescriptionSerializer))
        return self.retrieve(request)

    @extend_schema(parameters=[ChosenRunsSerializer], responses={200: ROWS})
    @action(["get"], detail=False)
    def compare(self, request: Request) -> Response:
        """Runs side by side: their results, and the settings in which they differ."""
        return Response(side_by_side.rows(self._chosen()))

    @extend_schema(parameters=[ChosenRunsSerializer], responses=dict)
    @action(["get"], detail=False, url_path="compare/charts")
    def compare_charts(self, request: Request) -> Response:
        """Their best scores over time, as Plotly figures."""
        return Response(side_by_side.figures(self._chosen()))

    @extend_schema(parameters=[TreeSerializer], responses=dict)
    @action(["get"], detail=True)
    @method_decorator(gzip_page)
    def charts(self, request: Request, pk: int) -> Response:
        """The run page's charts, as Plotly figures."""
        return Response(overview.figures(self.get_object(), **self.asked(TreeSerializer)))

    @extend_schema(responses=ChangeSerializer(many=True))
    @action(["get"], detail=True, filterset_class=None)
    def changes(self, request: Request, pk: int) -> Response:
        """Which kinds of change helped."""
        return self.listed(by_kind(overview.trial_nodes(self.get_object())), ChangeSerializer)

    @extend_schema(responses=SizeSerializer(many=True))
    @action(["get"], detail=True, filterset_class=None)
    def sizes(self, request: Request, pk: int) -> Response:
        """The best network beside baselines, controls and hand-designed networks."""
        return self.listed(overview.overview(self.get_object())["sizes"], SizeSerializer)

    @extend_schema(responses=TrialSerializer(many=True))
    @action(["get"], detail=True, filterset_class=TrialFilter)
    def trials(self, request: Request, pk: int) -> Response:
        """The genealogy."""
        found = TrialFilter(request.query_params, self.get_object().trials.all())
        if not found.is_valid():
            raise translate_validation(found.errors)
        return self.listed(found.qs, TrialSerializer)

    @extend_schema(responses=TrialDetailSerializer, operation_id="runs_trial_retrieve")
    @action(["get"], detail=True, url_path="trials/<int:number>")
    def trial(self, request: Request, pk: int, number: int) -> Response:
        """One trial, with its architecture and its epochs."""
        return Response(TrialDetailSerializer(self._trial(number)).data)

    @extend_schema(responses=dict, operation_id="runs_trial_charts")
    @action(["get"], detail=True, url_path="trials/<int:number>/charts")
    def trial_charts(self, request: Request, pk: int, number: int) -> Response:
        """Its curves, as Plotly figures."""
        return Response(overview.trial_figures(self._trial(number)))

    @extend_schema(request=None, responses={201: RunDetailSerializer})
    @action(["post"], detail=True, url_path="trials/<int:number>/train")
    def train(self, request: Request, pk: int, number: int) -> Response:
        """Start a run that trains this one network fully, from scratch."""
        return Response(
            RunDetailSerializer(services.train_fully(request.user, self._trial(number))).data,
            status=201,
        )

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: int) -> Response:
        return self._control(services.pause)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: int) -> Response:
        return self._control(services.resume)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def stop(self, request: Request, pk: int) -> Response:
        """End the search and keep the best network as the model."""
        return self._control(services.stop)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        """End the search with no model."""
        return self._control(services.cancel)

    @extend_schema(request=SettingsSerializer)
    @action(["post"], detail=True)
    def baselines(self, request: Request, pk: int) -> Response:
        """Add baselines and controls to a finished search."""
        run, given = self.get_object(), self.given(SettingsSerializer)
        services.add_comparisons(run, given["settings"])
        return self.retrieve(request)

    def _control(self, act: Callable[[Run], None]) -> Response:
        act(self.get_object())
        return self.retrieve(self.request)

    def _trial(self, number: int) -> Trial:
        return get_object_or_404(self.get_object().trials, number=number)

    def _chosen(self) -> list[Run]:
        return side_by_side.chosen_runs(self.request.user, self.asked(ChosenRunsSerializer)["run"])

    def _described(self) -> tuple[DatasetVersion, Settings]:
        given = self.given(NewRunSerializer)
        version = ready_version(given["dataset"], given["dataset_version"])
        return version, services.settings_for(version, given["preset"], given["overrides"])
