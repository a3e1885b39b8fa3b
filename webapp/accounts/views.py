from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from webapp.accounts import services

sign_in = LoginView.as_view(template_name="accounts/sign_in.html")
sign_out = LogoutView.as_view()


@login_not_required
@require_GET
def follow_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    if user := services.user_of_link(user_id, token):
        login(request, user, "django.contrib.auth.backends.ModelBackend")
        # Whoever holds a link may have forgotten the password.
        request.session["came_by_link"] = True
    elif request.user.pk != user_id:
        messages.error(request, "That sign-in link has been used or has expired.")
        return redirect("sign-in")
    target = request.GET.get("next", "")
    local = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return redirect(target if local else "home")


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
    return render(request, "accounts/tokens.html", {"token": services.create_token(request.user)})


@require_POST
def revoke_token(request: HttpRequest) -> HttpResponse:
    services.revoke_token(request.user, request.POST.get("key", ""))
    return render(request, "accounts/tokens.html")
