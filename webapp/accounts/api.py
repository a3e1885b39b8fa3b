from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from knox.models import AuthToken
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from webapp.accounts import services
from webapp.accounts.models import Project
from webapp.common.api import OwnedViewSet


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name"]


class ProjectViewSet(OwnedViewSet):
    queryset = Project.objects.all()
    serializer_class = ProjectSerializer


class TokenSerializer(serializers.Serializer):
    key = serializers.CharField(source="token_key", help_text="How the token begins.")
    created = serializers.DateTimeField()


class NewTokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="It is not shown again.")


class TokenViewSet(ListModelMixin, GenericViewSet):
    serializer_class = TokenSerializer
    lookup_url_kwarg = "key"

    def get_queryset(self) -> QuerySet:
        return AuthToken.objects.filter(user=self.request.user.pk or 0).order_by("created")

    @extend_schema(request=None, responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        return Response({"token": services.create_token(request.user)}, status=201)

    @extend_schema(parameters=[OpenApiParameter("key", str, "path")])
    def destroy(self, request: Request, key: str) -> Response:
        """Revoke one of your tokens."""
        if not (key.isalnum() and services.revoke_token(request.user, key)):
            raise NotFound
        return Response(status=204)
