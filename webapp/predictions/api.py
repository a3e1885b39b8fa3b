from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nas_engine import NOTICE
from webapp.common.api import OwnedViewSet, StrictSerializer
from webapp.predictions import services
from webapp.predictions.models import Prediction
from webapp.results.services import usable_models


class PredictionSerializer(serializers.ModelSerializer):
    probabilities = serializers.DictField(child=serializers.FloatField())
    notice = serializers.SerializerMethodField()

    class Meta:
        model = Prediction
        fields = [
            *("id", "model", "file", "label", "probabilities"),
            *("slices", "notes", "created", "notice"),
        ]

    def get_notice(self, prediction: Prediction) -> str:
        return NOTICE


class ScanSerializer(StrictSerializer):
    file = serializers.FileField(max_length=255)
    mask = serializers.FileField(required=False, max_length=255)
    box = serializers.CharField(default="", allow_blank=True, help_text="left,top,right,bottom")
    slices = serializers.CharField(default="", allow_blank=True, help_text="first-last, from 1")


class PredictionViewSet(OwnedViewSet):
    queryset = Prediction.objects.all()
    serializer_class = PredictionSerializer


class PredictView(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=ScanSerializer, responses=PredictionSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Class probabilities for one scan."""
        model = get_object_or_404(usable_models().visible_to(request.user), pk=pk)
        scan = ScanSerializer(data=request.data)
        scan.is_valid(raise_exception=True)
        prediction = services.predict(model, request.user, **scan.validated_data)
        return Response(PredictionSerializer(prediction).data)
