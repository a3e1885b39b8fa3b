from django.http import FileResponse, HttpResponse
from django_filters import CharFilter
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from webapp.accounts.owned import OwnedViewSet
from webapp.common.downloads import csv_download, download
from webapp.common.filters import IdFilter, filters
from webapp.jobs.models import Status
from webapp.results import evidence, services
from webapp.results.models import Evaluation, TrainedModel
from webapp.results.serializers import (
    EvaluationDetailSerializer,
    EvaluationSerializer,
    ModelDetailSerializer,
    NewEvaluationSerializer,
    PictureSerializer,
    ReportSerializer,
    ThresholdSerializer,
    TrainedModelSerializer,
    WithdrawalSerializer,
)


class ModelViewSet(OwnedViewSet):
    queryset = services.usable_models()
    filterset_class = filters(
        "ModelFilter",
        run=IdFilter(),
        dataset=IdFilter("run__version__dataset"),
        project=IdFilter(TrainedModel.project_path),
    )

    def get_serializer_class(self) -> type[BaseSerializer]:
        return TrainedModelSerializer if self.action == "list" else ModelDetailSerializer

    @extend_schema(responses={(200, "application/zip"): bytes})
    @action(["get"], detail=True)
    def download(self, request: Request, pk: int) -> FileResponse:
        """The model folder: ONNX, safetensors, JSON and a model card."""
        file = services.zipped(self.get_object())
        return FileResponse(file, as_attachment=True, filename=f"mednas-model-{pk}.zip")

    @extend_schema(request=NewEvaluationSerializer, responses={201: EvaluationDetailSerializer})
    @action(["post"], detail=True)
    def evaluate(self, request: Request, pk: int) -> Response:
        """Score the test split or another dataset, on the record. Asking again adds nothing."""
        model, given = self.get_object(), self.given(NewEvaluationSerializer)
        evaluation = evidence.evaluate(model, request.user, **given)
        return Response(EvaluationDetailSerializer(evaluation).data, status=201)

    @extend_schema(request=ThresholdSerializer)
    @action(["post"], detail=True)
    def threshold(self, request: Request, pk: int) -> Response:
        """Set the threshold for a sensitivity or a specificity on the validation scans."""
        evidence.set_threshold(self.get_object(), **self.given(ThresholdSerializer))
        return self.retrieve(request)

    @extend_schema(parameters=[ReportSerializer], responses={(200, "text/html"): str})
    @action(["get"], detail=True)
    def report(self, request: Request, pk: int) -> HttpResponse:
        """All that has been scored, as one self-contained file."""
        model, images = self.get_object(), self.asked(ReportSerializer)["images"]
        text = evidence.report(model, request.user, images)
        self.download_note = ", with patients' images" * images
        external = model.evaluations.visible_to(request.user).filter(status=Status.DONE)
        self.also_downloaded = [each.version.dataset for each in external if each.version]
        return download(text, "text/html; charset=utf-8", f"mednas-report-{pk}.html")


class EvaluationViewSet(OwnedViewSet):
    queryset = Evaluation.objects.select_related("version", "user")
    filterset_class = filters(
        "EvaluationFilter",
        model=IdFilter(),
        status=CharFilter(),
        split=CharFilter("name", "startswith"),
    )

    def get_serializer_class(self) -> type[BaseSerializer]:
        return EvaluationSerializer if self.action == "list" else EvaluationDetailSerializer

    @extend_schema(request=WithdrawalSerializer)
    @action(["post"], detail=True)
    def withdraw(self, request: Request, pk: int) -> Response:
        """Take a scoring of another dataset out of the results. The report goes on listing it."""
        evidence.withdraw(self.get_object(), request.user, **self.given(WithdrawalSerializer))
        return self.retrieve(request)

    @extend_schema(responses={(200, "text/csv"): str})
    @action(["get"], detail=True)
    def predictions(self, request: Request, pk: int) -> HttpResponse:
        """Each scan's probabilities and answer, from the model and from its baselines."""
        from nas_engine.evidence.report.tables import predictions_csv

        evaluation = evidence.finished(self.get_object())
        self.also_downloaded = [evaluation.version.dataset] if evaluation.version else []
        text = predictions_csv(evidence.study_of(evaluation.model), evaluation.name)
        return csv_download(text, f"mednas-evaluation-{pk}.csv")

    @extend_schema(parameters=[PictureSerializer], responses={(200, "image/png"): bytes})
    @action(["get"], detail=True, url_path="mistakes/<int:number>")
    def mistake(self, request: Request, pk: int, number: int) -> HttpResponse:
        """One of the results' `mistakes` as the network saw it, or its heat map."""
        from nas_engine.evidence.report.document import mistake_picture

        evaluation = evidence.finished(self.get_object())
        study, heat = evidence.study_of(evaluation.model), self.asked(PictureSerializer)["heat_map"]
        return HttpResponse(mistake_picture(study, evaluation.name, number, heat), "image/png")
