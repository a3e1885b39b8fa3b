"""The pages of projects and their members."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from webapp.accounts import projects
from webapp.accounts.models import Project, Role
from webapp.accounts.services import find_user, user_named
from webapp.common.forms import OptionsForm


class NameForm(forms.Form):
    name = forms.CharField(max_length=200)


class RoleForm(OptionsForm):
    user = forms.CharField(label="User name", max_length=150)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.MEMBER, required=False)

    def may_add(self, project: Project) -> bool:
        """Adding someone who is there already would replace their role, so that is asked."""
        person, role = find_user(self.cleaned_data["user"]), self.cleaned_data["role"]
        present = project.role_of(person)
        if present is None or role in (present, ""):
            return True
        question = f"{person} is already in this project as {_in_words(present)}. Change that?"
        choices = {role: f"Make {_in_words(role)}", present: f"Keep as {_in_words(present)}"}
        return self.answer_to(question, choices) == role


def index(request: HttpRequest) -> HttpResponse:
    form = NameForm(request.POST or None)
    if form.is_valid():
        return redirect(projects.create_project(request.user, **form.cleaned_data))
    known = Project.objects.known_to(request.user).prefetch_related("memberships__user")
    rows = [
        {
            "project": project,
            "role": (role := project.role_of(request.user)) and Role(role).label,
            "owners": [each.user for each in project.memberships.all() if each.role == Role.OWNER],
        }
        for project in known
    ]
    return render(request, "accounts/projects.html", {"form": form, "rows": rows})


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, _find(request, pk))


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = _find(request, pk), NameForm(request.POST)
    if form.is_valid():
        projects.rename(request.user, project, **form.cleaned_data)
        return redirect(project)
    return _page(request, project, name_form=form)


@require_POST
def set_role(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = _find(request, pk), RoleForm(request.POST)
    if form.is_valid():
        with form.showing_errors():
            name, role = form.cleaned_data["user"], form.cleaned_data["role"]
            if "adding" in request.POST:
                projects.require_manager(request.user, project)
                if not form.may_add(project):
                    return redirect(project)
            projects.set_role(request.user, project, name, role or None)
            said = f"is now in {project} as {_in_words(role)}" if role else f"has left {project}"
            messages.success(request, f"{name} {said}.")
            has_left = not role and user_named(name) == request.user
            return redirect("projects" if has_left else project)
    return _page(request, project, role_form=form)


def _in_words(role: str) -> str:
    return Role(role).label.lower()


def _find(request: HttpRequest, pk: int) -> Project:
    return get_object_or_404(Project.objects.known_to(request.user), pk=pk)


def _page(request: HttpRequest, project: Project, **given: Any) -> HttpResponse:
    role = project.role_of(request.user)
    context = {
        "project": project,
        "role": role,
        "manages": role == Role.OWNER or request.user.is_superuser,
        "members": projects.members(request.user, project),
        "roles": Role.choices,
        "role_form": RoleForm(),
        "name_form": NameForm(initial={"name": project.name}),
    }
    return render(request, "accounts/project.html", context | given)
