from collections.abc import Callable

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from nas_engine.config import Settings
from webapp.common.api import OwnedViewSet
from webapp.common.tags import png_url
from webapp.datasets.models import DatasetVersion
from webapp.datasets.services import ready_version
from webapp.searches import services
from webapp.searches.models import Run
from webapp.searches.serializers import (
    ChangesSerializer,
    EstimateSerializer,
    NewRunSerializer,
    PreviewSerializer,
    RunDetailSerializer,
    RunSerializer,
    TrialDetailSerializer,
    TrialSerializer,
)


class RunViewSet(OwnedViewSet):
    queryset = Run.objects.select_related(
        "version__dataset", "preparation", "model"
    ).prefetch_related("comparisons")

    def get_serializer_class(self) -> type[BaseSerializer]:
        return RunSerializer if self.action == "list" else RunDetailSerializer

    @extend_schema(request=NewRunSerializer)
    def create(self, request: Request) -> Response:
        """Start a search, or with `settings.model` the training of one fixed network."""
        given = self.given(NewRunSerializer)
        run = services.start_run(
            given["dataset"], given["preset"], given["overrides"], given["name"]
        )
        return Response(RunDetailSerializer(run).data, status=201)

    @extend_schema(request=ChangesSerializer, responses={201: RunDetailSerializer})
    @action(["post"], detail=True)
    def clone(self, request: Request, pk: int) -> Response:
        """Start a run like this one, with any changes given."""
        original, given = self.get_object(), self.given(ChangesSerializer)
        run = services.clone_run(original, given["overrides"], given["name"])
        return Response(RunDetailSerializer(run).data, status=201)

    @extend_schema(request=NewRunSerializer, responses=EstimateSerializer)
    @action(["post"], detail=False)
    def estimate(self, request: Request) -> Response:
        """How long such a run would take on one worker. Starts nothing."""
        return Response({"seconds": services.estimate_seconds(*self._described())})

    @extend_schema(request=NewRunSerializer, responses=PreviewSerializer(many=True))
    @action(["post"], detail=False, pagination_class=None)
    def preview(self, request: Request) -> Response:
        """A few training images as such a run would see them. Starts nothing."""
        images = services.preview(*self._described())
        return Response([{"caption": caption, "image": png_url(png)} for caption, png in images])

    @extend_schema(responses=TrialSerializer(many=True))
    @action(["get"], detail=True)
    def trials(self, request: Request, pk: int) -> Response:
        """The genealogy."""
        page = self.paginate_queryset(self.get_object().trials.all())
        return self.get_paginated_response(TrialSerializer(page, many=True).data)

    @extend_schema(responses=TrialDetailSerializer, operation_id="runs_trial_retrieve")
    @action(["get"], detail=True, url_path="trials/<int:number>")
    def trial(self, request: Request, pk: int, number: int) -> Response:
        """One trial, with its architecture and its epochs."""
        trial = get_object_or_404(self.get_object().trials, number=number)
        return Response(TrialDetailSerializer(trial).data)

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

    def _control(self, act: Callable[[Run], None]) -> Response:
        act(self.get_object())
        return self.retrieve(self.request)

    def _described(self) -> tuple[DatasetVersion, Settings]:
        given = self.given(NewRunSerializer)
        version = ready_version(given["dataset"])
        return version, services.settings_for(version, given["preset"], given["overrides"])
