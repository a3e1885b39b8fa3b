from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.accounts.owned import OwnedViewSet
from webapp.housekeeping.deleting import Deletion
from webapp.housekeeping.state import state_for


class NamedSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()


class DependentsSerializer(serializers.Serializer):
    datasets = NamedSerializer(many=True)
    runs = NamedSerializer(many=True)
    models = serializers.IntegerField()
    evaluations = serializers.IntegerField()
    predictions = serializers.IntegerField()
    bytes = serializers.IntegerField()


class DeletionSerializer(serializers.Serializer):
    with_dependents = serializers.BooleanField(
        default=False, help_text="Needed if other datasets, runs or evaluations go with it."
    )


class Deleting(OwnedViewSet):
    @extend_schema(responses=DependentsSerializer)
    @action(["get"], detail=True)
    def dependents(self, request: Request, pk: int) -> Response:
        """What would be deleted with it."""
        deletion = Deletion(self.get_object(), request.user)
        deletion.check_allowed()
        return Response(DependentsSerializer(deletion.dependents()).data)

    @extend_schema(parameters=[DeletionSerializer])
    def destroy(self, request: Request, pk: int) -> Response:
        """Delete it, with its files."""
        Deletion(self.get_object(), request.user).carry_out(**self.asked(DeletionSerializer))
        return Response(status=204)


def deletable(viewset: type[OwnedViewSet]) -> type[OwnedViewSet]:
    """Only this app knows all that depends on a row, so it adds the routes that delete."""
    return type(viewset.__name__, (viewset, Deleting), {})


class ServerSerializer(serializers.Serializer):
    workers = serializers.ListField(child=serializers.DictField())
    queues = serializers.ListField(child=serializers.DictField())
    disk = serializers.DictField()
    projects = serializers.ListField(child=serializers.DictField())


class ServerView(APIView):
    @extend_schema(responses=ServerSerializer)
    def get(self, request: Request) -> Response:
        """The workers with their devices, the queues' lengths, and disk use in bytes."""
        return Response(state_for(request.user))
