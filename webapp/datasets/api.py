from django.http import HttpResponse
from django_filters import CharFilter
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.owned import OwnedViewSet
from webapp.common.filters import IdFilter, filters
from webapp.datasets import intake, services, uploads, viewer
from webapp.datasets.models import Dataset, Upload
from webapp.datasets.serializers import (
    BatchSerializer,
    DatasetNameSerializer,
    DatasetSerializer,
    ListedScanSerializer,
    NewDatasetSerializer,
    ProblemSerializer,
    ReimportSerializer,
    SheetSerializer,
    SliceSerializer,
    UploadSerializer,
    WantedScansSerializer,
)


class UploadViewSet(OwnedViewSet):
    queryset = Upload.objects.all()
    serializer_class = UploadSerializer

    @extend_schema(request=None)
    def create(self, request: Request) -> Response:
        """Begin sending a folder of many files."""
        upload = Upload.objects.create(user_id=request.user.pk or 0)
        return Response(UploadSerializer(upload).data, status=201)

    @extend_schema(request=BatchSerializer)
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def files(self, request: Request, pk: int) -> Response:
        """Add up to 100 files."""
        upload, batch = self.get_object(), self.given(BatchSerializer)
        with uploads.held(upload):
            upload = intake.add_files(upload, batch["file"], batch["path"])
        return Response(UploadSerializer(upload).data)


class DatasetViewSet(OwnedViewSet):
    queryset = Dataset.objects.prefetch_related("versions")
    serializer_class = DatasetSerializer
    filterset_class = filters(
        "DatasetFilter", search=CharFilter("name", "icontains"), project=IdFilter()
    )
    tables = ("list", "scans", "problems")

    @extend_schema(request={"multipart/form-data": NewDatasetSerializer})
    def create(self, request: Request) -> Response:
        """Queue the import of one `file`, of an `upload`, or of a `folder` on the server."""
        dataset = services.create_dataset(request.user, **self.given(NewDatasetSerializer))
        return Response(DatasetSerializer(dataset).data, status=201)

    @extend_schema(request=DatasetNameSerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename it. The names of its runs follow."""
        services.rename(self.get_object(), **self.given(DatasetNameSerializer))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        """End the import that is under way. The files stay."""
        services.cancel_import(self.get_object())
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["post"], detail=True)
    def discard(self, request: Request, pk: int) -> Response:
        """Forget the failed or cancelled corrections since `usable_version`."""
        services.discard_attempts(self.get_object())
        return self.retrieve(request)

    @extend_schema(parameters=[WantedScansSerializer], responses=ListedScanSerializer(many=True))
    @action(["get"], detail=True, filterset_class=None)
    def scans(self, request: Request, pk: int) -> Response:
        """Each scan with its label, split, patient and other columns."""
        version = services.ready_version(self.get_object())
        scans = services.scans(version, **self.asked(WantedScansSerializer))
        return self.listed(scans, ListedScanSerializer)

    @extend_schema(responses=ProblemSerializer(many=True))
    @action(["get"], detail=True, filterset_class=None)
    def problems(self, request: Request, pk: int) -> Response:
        """Everything that the import found or skipped."""
        problems = services.ready_version(self.get_object()).manifest().problems
        return self.listed([{"problem": each} for each in problems], ProblemSerializer)

    @extend_schema(parameters=[SliceSerializer], responses={(200, "image/png"): bytes})
    @action(["get"], detail=True)
    def slice(self, request: Request, pk: int) -> HttpResponse:
        """One whole slice of a scan, as a picture."""
        version, query = services.ready_version(self.get_object()), self.asked(SliceSerializer)
        return HttpResponse(viewer.slice_picture(version, **query), "image/png")

    @extend_schema(request=ReimportSerializer)
    @action(["post"], detail=True)
    def reimport(self, request: Request, pk: int) -> Response:
        """Read the same upload with other options, as a new version."""
        dataset, given = self.get_object(), self.given(ReimportSerializer)
        services.import_again(dataset, given.get("options", {}), None, given["remove_sheets"])
        return self.retrieve(request)

    @extend_schema(request={"multipart/form-data": SheetSerializer})
    @action(["post"], detail=True, parser_classes=[MultiPartParser])
    def sheets(self, request: Request, pk: int) -> Response:
        """Add a label sheet, or replace the one of its name, and read the scans again."""
        dataset, given = self.get_object(), self.given(SheetSerializer)
        services.import_again(dataset, given.get("options", dataset.latest.options), given["file"])
        return self.retrieve(request)
