"""A person's own password and tokens."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from webapp.accounts import services


def account(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    knows_old = user.has_usable_password() and not request.session.get("came_by_link")
    form = (PasswordChangeForm if knows_old else SetPasswordForm)(user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("came_by_link", None)
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "accounts/account.html", {"form": form})


@require_POST
@never_cache
def create_token(request: HttpRequest) -> HttpResponse:
    token = services.create_token(request.user, by=request.user)
    return render(request, "accounts/tokens.html", {"token": token})


@require_POST
def revoke_token(request: HttpRequest) -> HttpResponse:
    services.revoke_token(request.user, request.POST.get("key", ""))
    return render(request, "accounts/tokens.html")
