from typing import Any

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from knox.models import AuthToken

from nas_engine.errors import InputError
from webapp.accounts.models import Project


def add_user(name: str, admin: bool = False) -> User:
    """An account with no password: its owner signs in by link, and then chooses one."""
    user = User(username=name, is_staff=admin, is_superuser=admin)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InputError(f"{name}: {' '.join(error.messages)}") from None
    user.save()
    own_project(user)
    return user


def find_user(name: str) -> User:
    try:
        return User.objects.get(username=name)
    except User.DoesNotExist:
        raise InputError(f"{name}: there is no such account. `mednas adduser` makes one.") from None


@transaction.atomic
def own_project(user: Any) -> Project:
    project, created = Project.objects.get_or_create(personal_to=user, defaults={"name": str(user)})
    if created:
        project.members.add(user)
    return project


def sign_in_path(user: User) -> str:
    """Good for three days, and once: the token depends on the time of the last sign-in."""
    return reverse("sign-in-link", args=[user.pk, default_token_generator.make_token(user)])


def user_of_link(user_id: int, token: str) -> User | None:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None


def create_token(user: Any) -> str:
    """Only a hash is stored, so this is the one time that the token can be seen."""
    return AuthToken.objects.create(user)[1]


def revoke_token(user: Any, key: str) -> bool:
    return bool(AuthToken.objects.filter(user=user, token_key=key).delete()[0])
