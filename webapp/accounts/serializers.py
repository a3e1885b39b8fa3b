from django.contrib.auth.models import User
from rest_framework import serializers

from webapp.accounts.models import Event, Membership, Project, Role
from webapp.common.api import StrictSerializer


class ProjectSerializer(serializers.ModelSerializer):
    role = serializers.SerializerMethodField()

    class Meta:
        model = Project
        fields = ["id", "name", "role"]

    def get_role(self, project: Project) -> str | None:
        return project.role_of(self.context["request"].user)


class NameSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200)


class MemberSerializer(serializers.ModelSerializer):
    user = serializers.CharField()

    class Meta:
        model = Membership
        fields = ["user", "role"]


class RoleSerializer(StrictSerializer):
    user = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.choices, allow_null=True, help_text="Null removes them.")


class UserSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="username")
    active = serializers.BooleanField(source="is_active")
    admin = serializers.BooleanField(source="is_superuser")

    class Meta:
        model = User
        fields = ["id", "name", "active", "admin", "last_login"]


class InvitedSerializer(UserSerializer):
    link = serializers.CharField(help_text="It signs in once, within three days.")

    class Meta(UserSerializer.Meta):
        fields = [*UserSerializer.Meta.fields, "link"]


class NewUserSerializer(StrictSerializer):
    name = serializers.CharField(max_length=150)
    admin = serializers.BooleanField(default=False)


class UserChangeSerializer(StrictSerializer):
    active = serializers.BooleanField(allow_null=True, default=None)
    admin = serializers.BooleanField(allow_null=True, default=None)


class EventSerializer(serializers.ModelSerializer):
    class Meta:
        model = Event
        fields = ["id", "time", "user", "action", "subject", "project", "project_name"]


class TokenSerializer(serializers.Serializer):
    key = serializers.CharField(source="token_key", help_text="How the token begins.")
    created = serializers.DateTimeField()


class NewTokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="It is not shown again.")
