from django.db.models import Max, QuerySet
from django.http import HttpResponse
from django_filters import CharFilter
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from nas_engine import NOTICE
from webapp.accounts.owned import OwnedField, OwnedViewSet
from webapp.common.api import StrictSerializer
from webapp.common.downloads import csv_download, flattened
from webapp.common.filters import IdFilter, filters
from webapp.common.streaming import StreamedTable
from webapp.common.tags import png_url
from webapp.datasets.models import Upload
from webapp.predictions import services
from webapp.predictions.filters import PredictionFilter
from webapp.predictions.models import Batch, Prediction
from webapp.results.api import ModelViewSet
from webapp.results.models import TrainedModel

ANYWAY = "Also answer for a scan that looks unlike the training scans."


class PngField(serializers.CharField):
    """As a data URL."""

    def to_representation(self, value: bytes) -> str:  # type: ignore[override]
        return png_url(value)


class UsedSerializer(serializers.Serializer):
    mask = serializers.CharField(required=False)
    box = serializers.ListField(child=serializers.IntegerField(), required=False)
    slices = serializers.ListField(child=serializers.IntegerField(), required=False)


class PredictionSerializer(serializers.ModelSerializer):
    used = UsedSerializer(allow_null=True, help_text="What chose the pixels. Null: not recorded.")
    probabilities = serializers.DictField(child=serializers.FloatField())
    notice = serializers.SerializerMethodField()

    class Meta:
        model = Prediction
        fields = [
            *("id", "model", "batch", "file", "label", "probabilities", "value"),
            *("slices", "used", "notes", "created", "notice"),
        ]

    def get_notice(self, prediction: Prediction) -> str:
        return NOTICE


class ScanSerializer(StrictSerializer):
    file = serializers.ListField(
        child=serializers.FileField(max_length=255),
        allow_empty=False,
        help_text="One scan. Give it once for each kind that the model takes together.",
    )
    anyway = serializers.BooleanField(default=False, help_text=ANYWAY)
    mask = serializers.FileField(required=False, max_length=255)
    box = serializers.CharField(default="", allow_blank=True, help_text="left,top,right,bottom")
    slices = serializers.CharField(default="", allow_blank=True, help_text="first-last, from 1")
    structure = serializers.CharField(default="", allow_blank=True, help_text="within the mask")


class ExplanationSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    images = serializers.ListField(child=PngField(), help_text="The network's inputs.")
    slices = serializers.ListField(child=serializers.IntegerField(), allow_null=True)
    heat_map_of = serializers.IntegerField(help_text="Which of `images`, from 0.")
    heat_map = PngField()


class NewBatchSerializer(StrictSerializer):
    file = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="One zip, or up to 100 scans and masks.",
    )
    upload = OwnedField(queryset=Upload.objects.all(), required=False, help_text="From uploads/.")
    anyway = serializers.BooleanField(default=False, help_text=ANYWAY)


class PredictionBatchSerializer(serializers.ModelSerializer):
    counts = serializers.DictField(child=serializers.IntegerField())
    refused = serializers.ListField(child=serializers.DictField())
    skipped = serializers.ListField(child=serializers.DictField())

    class Meta:
        model = Batch
        fields = [
            "id",
            "model",
            "name",
            "created",
            "status",
            "error",
            "progress",
            "counts",
            "refused",
            "skipped",
        ]


class PredictionViewSet(StreamedTable, OwnedViewSet):
    queryset = Prediction.objects.all()
    filterset_class = PredictionFilter
    serializer_class = PredictionSerializer

    def columns(self, rows: QuerySet) -> list[str]:
        """All of a model's answers have the same classes, so one answer of each gives them."""
        newest = rows.order_by().values("model").annotate(newest=Max("pk")).values("newest")
        samples = self.get_serializer(rows.filter(pk__in=newest), many=True).data
        every_use = {"used": dict.fromkeys(UsedSerializer().fields)}
        names = (name for sample in samples for name in flattened(sample | every_use))
        order = super().columns(rows)
        return sorted(dict.fromkeys(names), key=lambda name: order.index(name.split(".")[0]))


class BatchViewSet(OwnedViewSet):
    queryset = Batch.objects.all()
    filterset_class = filters("BatchFilter", model=IdFilter(), status=CharFilter())
    serializer_class = PredictionBatchSerializer

    @extend_schema(responses={(200, "text/csv"): str})
    @action(["get"], detail=True)
    def csv(self, request: Request, pk: int) -> HttpResponse:
        """A row for each file: its answer, or why it got none."""
        return csv_download(services.batch_csv(self.get_object()), f"mednas-batch-{pk}.csv")

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        """End it with no answers, and delete its scans."""
        services.cancel_batch(self.get_object(), request.user)
        return self.retrieve(request)


class PredictingViewSet(ModelViewSet):
    """The routes of a model, with those that predict."""

    for_predictors = ("list", "retrieve", "predict", "explain", "batches")

    def get_queryset(self) -> QuerySet:
        """A prediction needs only the model's folder, and reading whole rows slows it."""
        models = super().get_queryset()
        if self.action == "list":
            return models.prefetch_related(f"{TrainedModel.project_path}__memberships")
        if self.action != "predict":
            return models
        folder = "run__version__dataset"
        return models.select_related(None).select_related(folder).only(f"{folder}__key")

    @extend_schema(request=ScanSerializer, responses=PredictionSerializer)
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def predict(self, request: Request, pk: int) -> Response:
        """The answer for one scan."""
        prediction = services.predict(self.get_object(), request.user, **self.given(ScanSerializer))
        return Response(PredictionSerializer(prediction).data)

    @extend_schema(request=ScanSerializer, responses=ExplanationSerializer)
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def explain(self, request: Request, pk: int) -> Response:
        """A heat map of where the network looked. Nothing is recorded."""
        found = services.explain(self.get_object(), **self.given(ScanSerializer))
        return Response(ExplanationSerializer(found).data)

    @extend_schema(request=NewBatchSerializer, responses={201: PredictionBatchSerializer})
    @action(["post"], detail=True)
    def batches(self, request: Request, pk: int) -> Response:
        """Queue predictions for many scans."""
        batch = services.start_batch(
            self.get_object(), request.user, **self.given(NewBatchSerializer)
        )
        return Response(PredictionBatchSerializer(batch).data, status=201)
