from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request

from nas_engine.spaces.baselines import reference_sizes
from webapp.common.api import OwnedViewSet
from webapp.results import services
from webapp.results.models import TrainedModel


class TrainedModelSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="run.name")
    classes = serializers.ListField(child=serializers.CharField())
    trial = serializers.IntegerField(source="summary.trial")
    members = serializers.ListField(source="summary.members", child=serializers.IntegerField())
    parameters = serializers.IntegerField(source="summary.parameters")
    multiply_adds = serializers.IntegerField(source="summary.multiply_adds")
    val_loss = serializers.FloatField(source="summary.val_loss")
    val_accuracy = serializers.FloatField(source="summary.val_accuracy")
    val_balanced_accuracy = serializers.FloatField(source="summary.val_balanced_accuracy")
    val_auc = serializers.FloatField(source="summary.val_auc", allow_null=True)
    reference_sizes = serializers.SerializerMethodField()

    class Meta:
        model = TrainedModel
        fields = [
            *("id", "name", "run", "status", "created", "classes", "trial", "members"),
            *("parameters", "multiply_adds", "reference_sizes"),
            *("val_loss", "val_accuracy", "val_balanced_accuracy", "val_auc"),
        ]

    def get_reference_sizes(self, model: TrainedModel) -> dict[str, Any]:
        problem = model.run.problem
        sizes = reference_sizes(problem.input, problem.classes, model.run.settings)
        return {title: size.record() for title, size in sizes.items()}


class ModelViewSet(OwnedViewSet):
    queryset = services.usable_models()
    serializer_class = TrainedModelSerializer

    @extend_schema(responses={(200, "application/zip"): bytes})
    @action(["get"], detail=True)
    def download(self, request: Request, pk: int) -> FileResponse:
        """The model folder: ONNX, safetensors and JSON."""
        file = services.zipped(self.get_object())
        return FileResponse(file, as_attachment=True, filename=f"mednas-model-{pk}.zip")
