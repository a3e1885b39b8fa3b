from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from knox.models import AuthToken
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.mixins import ListModelMixin
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from webapp.accounts import projects, services
from webapp.accounts.audit import EventFilter
from webapp.accounts.models import Event, Project
from webapp.accounts.owned import OwnedViewSet
from webapp.accounts.serializers import (
    EventSerializer,
    InvitedSerializer,
    MemberSerializer,
    NameSerializer,
    NewTokenSerializer,
    NewUserSerializer,
    ProjectSerializer,
    RoleSerializer,
    TokenSerializer,
    UserChangeSerializer,
    UserSerializer,
)
from webapp.common.api import TableViewSet
from webapp.common.streaming import StreamedTable


class ProjectViewSet(OwnedViewSet):
    serializer_class = ProjectSerializer
    tables = ("list", "members")

    def get_queryset(self) -> QuerySet:
        return Project.objects.known_to(self.request.user).prefetch_related("memberships")

    @extend_schema(request=NameSerializer)
    def create(self, request: Request) -> Response:
        """Make a project, with you as its owner."""
        project = projects.create_project(request.user, **self.given(NameSerializer))
        return Response(self.get_serializer(project).data, status=201)

    @extend_schema(request=NameSerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename it."""
        project = self.get_object()
        projects.rename(request.user, project, **self.given(NameSerializer))
        return self.retrieve(request)

    @extend_schema(responses=MemberSerializer(many=True))
    @action(["get"], detail=True)
    def members(self, request: Request, pk: int) -> Response:
        """Who is in it. The predict-only role sees only itself and the owners."""
        return self.listed(projects.members(request.user, self.get_object()), MemberSerializer)

    @extend_schema(request=RoleSerializer, responses={204: None})
    @members.mapping.post
    def set_role(self, request: Request, pk: int) -> Response:
        """Add a person, change their role, or remove them."""
        project, given = self.get_object(), self.given(RoleSerializer)
        projects.set_role(request.user, project, given["user"], given["role"])
        return Response(status=204)


class EventViewSet(StreamedTable, OwnedViewSet):
    """The audit log: of the projects that you own, or for an administrator all of it."""

    queryset = Event.objects.all()
    serializer_class = EventSerializer
    filterset_class = EventFilter


class IsAdministrator(BasePermission):
    message = "Only an administrator can do that."

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.user.is_superuser


class UserViewSet(TableViewSet):
    queryset = User.objects.order_by("username")
    serializer_class = UserSerializer
    permission_classes = [IsAdministrator]
    tables = ()

    @extend_schema(request=NewUserSerializer, responses={201: InvitedSerializer})
    def create(self, request: Request) -> Response:
        """Invite someone. Pass the `link` on to them."""
        user = services.add_user(**self.given(NewUserSerializer), by=request.user)
        return Response(_with_link(user), status=201)

    @extend_schema(request=UserChangeSerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Disable or enable the account, or change whether it is an administrator."""
        services.change_user(self.get_object(), request.user, **self.given(UserChangeSerializer))
        return self.retrieve(request)

    @extend_schema(request=None, responses=InvitedSerializer)
    @action(["post"], detail=True)
    def reset(self, request: Request, pk: int) -> Response:
        """End its password, sessions and tokens, and give a new sign-in link."""
        services.reset_user(user := self.get_object(), request.user)
        return Response(_with_link(user))


def _with_link(user: User) -> dict[str, Any]:
    return {**UserSerializer(user).data, "link": services.sign_in_link(user)}


class TokenViewSet(ListModelMixin, GenericViewSet):
    serializer_class = TokenSerializer
    lookup_url_kwarg = "key"

    def get_queryset(self) -> QuerySet:
        return AuthToken.objects.filter(user=self.request.user.pk or 0).order_by("created")

    @extend_schema(request=None, responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        token = services.create_token(request.user, by=request.user)
        return Response({"token": token}, status=201)

    @extend_schema(parameters=[OpenApiParameter("key", str, "path")])
    def destroy(self, request: Request, key: str) -> Response:
        """Revoke one of your tokens."""
        if not (key.isalnum() and services.revoke_token(request.user, key)):
            raise NotFound
        return Response(status=204)
