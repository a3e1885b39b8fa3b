"""What people do with projects: make one, rename it, and say who is in it."""

from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet

from nas_engine.core.errors import InputError
from webapp.accounts.audit import record
from webapp.accounts.models import Action, Membership, Project, Role
from webapp.accounts.services import find_user, user_named


@transaction.atomic
def create_project(user: Any, name: str, personal: bool = False) -> Project:
    project = Project.objects.create_for(user, name, personal)
    record(user, Action.MEMBERSHIP, f"Made the project, with {user} as owner", project)
    return project


@transaction.atomic
def own_project(user: Any) -> Project:
    """Where a person's work goes when they name no project."""
    User.objects.select_for_update().get(pk=user.pk)
    found = Project.objects.filter(personal_to=user).first()
    return found or create_project(user, str(user), personal=True)


def members(user: Any, project: Project) -> QuerySet[Membership]:
    """Someone who only predicts may be from outside the team, and needs only whom to ask."""
    everyone = project.memberships.select_related("user")
    if project.role_of(user) == Role.PREDICT and not user.is_superuser:
        return everyone.filter(Q(role=Role.OWNER) | Q(user=user))
    return everyone


def rename(user: Any, project: Project, name: str) -> None:
    require_manager(user, project)
    Project.objects.filter(pk=project.pk).update(name=name)


@transaction.atomic
def set_role(user: Any, project: Project, name: str, role: str | None) -> None:
    """Add a person, change their role or, with no role, remove them. Anyone may leave."""
    if role or user_named(name) != user:
        require_manager(user, project)
    Project.objects.select_for_update().get(pk=project.pk)
    person, team = find_user(name), Membership.objects.filter(project=project)
    if role:
        given, _ = team.update_or_create({"role": role}, project=project, user=person)
        record(user, Action.MEMBERSHIP, f"Set {given}", project)
    elif team.filter(user=person).delete()[0]:
        record(user, Action.MEMBERSHIP, f"Removed {person}", project)
    if not team.filter(role=Role.OWNER).exists():
        raise InputError("A project needs an owner. Make someone else one first.")
    if role != Role.OWNER:
        # Their next upload must not go to a project that they have given away.
        Project.objects.filter(pk=project.pk, personal_to=person).update(personal_to=None)


def require_manager(user: Any, project: Project) -> None:
    if not Project.objects.managed_by(user).filter(pk=project.pk).exists():
        raise PermissionDenied("Only an owner of the project can do that.")
