"""Accounts, their sign-in links and their tokens."""

from datetime import timedelta
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from knox.models import AuthToken

from nas_engine.core.errors import InputError
from webapp.accounts.audit import record
from webapp.accounts.models import Action, Project
from webapp.common.address import site_url

# As much of a token as its owner's page shows.
SHOWN_OF_TOKEN = 8


@transaction.atomic
def add_user(name: str, admin: bool = False, by: Any = None) -> User:
    """An account with no password: its owner signs in by link, and then chooses one."""
    user = User(username=name, is_superuser=admin)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise InputError(f"{name}: {' '.join(error.messages)}") from None
    if User.objects.filter(username__iexact=name).exists():
        raise InputError(f"{name}: an account has that name in other capitals.")
    user.save()
    Project.objects.create_for(user, name, personal=True)
    record(by, Action.ACCOUNT, f"Invited {user}{' as an administrator' * admin}")
    return user


def user_named(name: str) -> User | None:
    """In any capitals. An exact match wins, since early releases let both spellings exist."""
    users = User.objects
    return users.filter(username=name).first() or users.filter(username__iexact=name).first()


def find_user(name: str) -> User:
    if not (found := user_named(name)):
        raise InputError(f"{name}: there is no such account. An administrator makes one.")
    return found


@transaction.atomic
def change_user(user: User, by: Any, active: bool | None = None, admin: bool | None = None) -> None:
    """A disabled account's sessions, tokens and links end for good. Its work stays."""
    if user == by and False in (active, admin):
        raise InputError("You cannot disable or demote yourself. Ask another administrator.")
    if active not in (None, user.is_active):
        user.is_active = bool(active)
        # On enabling too, since earlier releases left a disabled account's in place.
        _end_access(user)
        record(by, Action.ACCOUNT, f"{'Enabled' if active else 'Disabled'} {user}")
    if admin not in (None, user.is_superuser):
        user.is_superuser = bool(admin)
        record(by, Action.ACCOUNT, f"Made {user} {'an' if admin else 'no longer an'} administrator")
    user.save(update_fields=["is_active", "is_superuser"])


@transaction.atomic
def reset_user(user: User, by: Any) -> None:
    """End its password, sessions, links and tokens, and lift any lock-out."""
    if user == by:
        raise InputError("Change your own password and tokens on your account page.")
    user.set_unusable_password()
    _end_access(user)
    forget_failed_sign_ins(username=user.username)
    record(by, Action.ACCOUNT, f"Reset {user}")


def _end_access(user: User) -> None:
    """Its tokens, sessions and sign-in links."""
    AuthToken.objects.filter(user=user).delete()
    sessions = Session.objects.all()
    own = [each.pk for each in sessions if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    sessions.filter(pk__in=own).delete()
    # A link is signed with the stored password and the last sign-in, so changing either ends it.
    if user.has_usable_password():
        user.last_login = (user.last_login or user.date_joined) + timedelta(seconds=1)
    else:
        user.set_unusable_password()
    user.save(update_fields=["password", "last_login"])


def sign_in_link(user: User) -> str:
    return site_url() + sign_in_path(user)


def sign_in_path(user: User) -> str:
    """Good for three days, and once: the token depends on the time of the last sign-in."""
    return reverse("sign-in-link", args=[user.pk, default_token_generator.make_token(user)])


def user_of_link(user_id: int, token: str) -> User | None:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None


@transaction.atomic
def create_token(user: Any, by: Any = None) -> str:
    """Only a hash is stored, so this is the one time that the token can be seen."""
    token = AuthToken.objects.create(user)[1]
    record(by, Action.ACCOUNT, f"Made the API token {token[:SHOWN_OF_TOKEN]}… of {user}")
    return token


@transaction.atomic
def revoke_token(user: Any, key: str) -> bool:
    if not AuthToken.objects.filter(user=user, token_key=key).delete()[0]:
        return False
    record(user, Action.ACCOUNT, f"Revoked the API token {key[:SHOWN_OF_TOKEN]}… of {user}")
    return True
