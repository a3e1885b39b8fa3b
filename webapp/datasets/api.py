from pathlib import Path

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.accounts.models import Project
from webapp.accounts.services import own_project
from webapp.common.api import OwnedField, OwnedViewSet, StrictSerializer
from webapp.datasets import services
from webapp.datasets.models import Dataset
from webapp.jobs.models import Status


class DatasetSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="latest.number")
    status = serializers.ChoiceField(Status.choices, source="latest.status")
    error = serializers.CharField(source="latest.error")
    progress = serializers.FloatField(source="latest.progress")
    options = serializers.DictField(source="latest.options")
    summary = serializers.DictField(source="latest.summary", allow_null=True)

    class Meta:
        model = Dataset
        fields = [
            *("id", "project", "name", "file_name", "created"),
            *("version", "status", "error", "progress", "options", "summary"),
        ]


class OptionsSerializer(StrictSerializer):
    options = serializers.JSONField(required=False, help_text="Import options, as a JSON object.")

    def validate_options(self, options: object) -> dict:
        if not isinstance(options, dict):
            raise serializers.ValidationError("It must be a JSON object.")
        return options


class UploadSerializer(OptionsSerializer):
    file = serializers.FileField(max_length=255)
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    project = OwnedField(queryset=Project.objects.all(), required=False)


class DatasetViewSet(OwnedViewSet):
    queryset = Dataset.objects.prefetch_related("versions")
    serializer_class = DatasetSerializer

    @extend_schema(request={"multipart/form-data": UploadSerializer})
    def create(self, request: Request) -> Response:
        """Upload a zip or a MedMNIST .npz, and queue its import."""
        given = self.given(UploadSerializer)
        project, file = given.get("project") or own_project(request.user), given["file"]
        path, options = Path(file.temporary_file_path()), given.get("options", {})
        dataset = services.create_dataset(project, given["name"], path, file.name, options)
        return Response(DatasetSerializer(dataset).data, status=201)

    @extend_schema(request=OptionsSerializer)
    @action(["post"], detail=True)
    def reimport(self, request: Request, pk: int) -> Response:
        """Read the same upload with other options, as a new version."""
        services.import_again(self.get_object(), self.given(OptionsSerializer).get("options", {}))
        return self.retrieve(request)

    def destroy(self, request: Request, pk: int) -> Response:
        """Delete a dataset that no search has used, with its files."""
        services.delete_dataset(self.get_object())
        return Response(status=204)
