"""Limits on the rate of API calls. django-axes limits failed sign-ins."""

from typing import Any

from django.conf import settings
from drf_spectacular.contrib.knox_auth_token import KnoxTokenScheme
from knox.auth import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, Throttled
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle, UserRateThrottle


class Calls(UserRateThrottle):
    def get_rate(self) -> str:
        return f"{settings.CALLS_A_MINUTE}/minute"


class WrongTokens(SimpleRateThrottle):
    rate = "30/minute"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"wrong-tokens-{request.META.get('REMOTE_ADDR')}"


class Token(TokenAuthentication):
    def authenticate(self, request: Request) -> Any:
        """Only failures are refused, since behind a proxy a whole lab has one address."""
        try:
            return super().authenticate(request)
        except AuthenticationFailed:
            if not (limit := WrongTokens()).allow_request(request, None):  # type: ignore[arg-type]
                raise Throttled(limit.wait()) from None
            raise


class TokenScheme(KnoxTokenScheme):
    target_class = f"{__name__}.Token"
