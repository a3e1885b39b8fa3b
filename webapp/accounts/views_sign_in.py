"""Signing in and out, and forms that an earlier sign-in left behind."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from webapp.accounts import services

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


class SignInForm(AuthenticationForm):
    def clean_username(self) -> str:
        """As the account spells it, so that wrong passwords also count against one name."""
        typed = self.cleaned_data["username"]
        return str(services.user_named(typed) or typed)


sign_in = LoginView.as_view(template_name="accounts/sign_in.html", form_class=SignInForm)
sign_out = LogoutView.as_view()


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def follow_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    """Only a POST spends the link, since chats and mail scanners open every link that they see."""
    user = services.user_of_link(user_id, token)
    if user and request.method != "POST":
        # No scanner can reach the user's own computer, so there the page needs no click.
        is_local = split_domain_port(request.get_host())[0] in LOOPBACK
        return render(request, "accounts/link.html", {"invited": user, "at_once": is_local})
    if user:
        login(request, user, "django.contrib.auth.backends.ModelBackend")
        # Whoever holds a link may have forgotten the password.
        request.session["came_by_link"] = True
    elif request.user.pk != user_id:
        messages.error(request, "That sign-in link has been used or has expired.")
        return redirect("sign-in")
    return _onwards(request)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """In place of Django's CSRF page. Each sign-in outdates the forms in every other tab."""
    view = request.resolver_match.url_name if request.resolver_match else None
    if view == "sign-in" and request.user.is_authenticated:
        if services.user_named(request.POST.get("username", "")) == request.user:
            return _onwards(request)
        messages.warning(request, f"You have signed in as {request.user} in another tab.")
        return redirect(request.get_full_path())
    came_from = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(came_from, request.get_host())
    context = {"came_from": came_from if is_ours else "", "reason": reason}
    return render(request, "accounts/stale_form.html", context, status=403)


def _onwards(request: HttpRequest) -> HttpResponse:
    target = request.GET.get("next", "")
    is_local = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return redirect(target if is_local else "home")
