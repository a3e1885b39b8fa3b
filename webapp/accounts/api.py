from rest_framework import serializers

from webapp.accounts.models import Project
from webapp.common.api import OwnedViewSet


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name"]


class ProjectViewSet(OwnedViewSet):
    queryset = Project.objects.all()
    serializer_class = ProjectSerializer
