from typing import get_args

from rest_framework import serializers

from nas_engine.data.manifest import SPLITS
from nas_engine.data.options import Axis
from webapp.accounts.models import Project
from webapp.accounts.owned import OwnedField
from webapp.common.api import StrictSerializer
from webapp.datasets.models import Dataset, Upload
from webapp.jobs.models import Status


class DatasetSerializer(serializers.ModelSerializer):
    version = serializers.IntegerField(source="latest.number")
    usable_version = serializers.IntegerField(
        source="usable.number",
        allow_null=True,
        help_text="The one that a new run takes. The other fields are of the latest attempt.",
    )
    status = serializers.ChoiceField(Status.choices, source="latest.status")
    error = serializers.CharField(source="latest.error")
    progress = serializers.FloatField(source="latest.progress")
    options = serializers.DictField(source="latest.options")
    sheets = serializers.ListField(source="latest.sheet_names", child=serializers.CharField())
    summary = serializers.DictField(source="latest.summary", allow_null=True)
    question = serializers.DictField(
        source="latest.question",
        allow_null=True,
        help_text="Where the files allow several readings: its `text`, and `choices` that each "
        "have a `text` and the `options` to add.",
    )

    class Meta:
        model = Dataset
        fields = [
            *("id", "project", "name", "file_name", "created"),
            *("version", "status", "error", "progress", "options", "sheets", "summary"),
            *("question", "usable_version"),
        ]


class DatasetNameSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200)


class OptionsSerializer(StrictSerializer):
    options = serializers.JSONField(required=False, help_text="Import options, as a JSON object.")

    def validate_options(self, options: object) -> dict:
        if not isinstance(options, dict):
            raise serializers.ValidationError("It must be a JSON object.")
        return options


class ReimportSerializer(OptionsSerializer):
    remove_sheets = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="Names of sheets that were added."
    )


class SheetSerializer(OptionsSerializer):
    file = serializers.FileField(max_length=200, help_text="A label sheet.")


class NewDatasetSerializer(OptionsSerializer):
    file = serializers.FileField(max_length=255, required=False, help_text="A zip or an .npz.")
    upload = OwnedField(queryset=Upload.objects.all(), required=False, help_text="From uploads/.")
    folder = serializers.CharField(max_length=4096, required=False, help_text="On the server.")
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    project = OwnedField(queryset=Project.objects.all(), required=False)


class UploadSerializer(serializers.ModelSerializer):
    class Meta:
        model = Upload
        fields = ["id", "files", "size"]


class BatchSerializer(StrictSerializer):
    file = serializers.ListField(child=serializers.FileField(allow_empty_file=True), min_length=1)
    path = serializers.ListField(
        child=serializers.CharField(max_length=4096, trim_whitespace=False),
        default=list,
        help_text="Each file's path inside the folder, in the same order.",
    )


class ListedScanSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    file = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    split = serializers.CharField()
    group = serializers.CharField(allow_null=True)
    mask = serializers.CharField(allow_null=True)
    columns = serializers.DictField(child=serializers.CharField())
    slices = serializers.DictField(child=serializers.IntegerField())


class WantedScansSerializer(serializers.Serializer):
    search = serializers.CharField(required=False, help_text="In the file or the patient's id.")
    label = serializers.CharField(required=False)  # type: ignore[assignment]
    split = serializers.ChoiceField(SPLITS, required=False)


class SliceSerializer(serializers.Serializer):
    scan = serializers.IntegerField(min_value=0, default=0)
    slice = serializers.IntegerField(min_value=1, default=1)
    axis = serializers.ChoiceField(get_args(Axis), default="axial")


class ProblemSerializer(serializers.Serializer):
    problem = serializers.CharField()
