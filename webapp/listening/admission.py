"""Which large bodies are taken: files from someone signed in, for as long as the disk has room."""

import shutil
from collections.abc import Mapping

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, parse_cookie
from django.urls import Resolver404, resolve
from rest_framework.exceptions import AuthenticationFailed, Throttled

from nas_engine.core import disk, limits
from nas_engine.core.limits import Limit
from webapp.accounts.throttling import Token
from webapp.listening.refusal import Refusal

# A body up to this size is taken from anyone, and stays in memory.
SMALL_BYTES = 256 * 2**10
# So that predictions go on when the disk is low, bodies of up to the first size may use its
# reserve, while all the bodies in hand stay under the second.
SCAN_BYTES, FROM_RESERVE_BYTES = 32 * 2**20, 256 * 2**20
# By the names in `urls.py`. A new route that takes files needs an entry.
TAKES_FILES: dict[str, Limit] = {
    **dict.fromkeys(("upload", "api-dataset-list", "api-upload-files"), limits.UPLOAD_BYTES),
    **dict.fromkeys(("correct-dataset", "api-dataset-sheets"), limits.SHEET_BYTES),
    **dict.fromkeys(("predict", "api-model-predict"), limits.UPLOAD_BYTES),
    **dict.fromkeys(("explain", "api-model-explain"), limits.UPLOAD_BYTES),
    **dict.fromkeys(("batches", "api-model-batches"), limits.UPLOAD_BYTES),
}
TOO_LARGE = (
    f"The request is larger than {SMALL_BYTES // 2**10} KB, which is the limit for all but files "
    "that are sent as multipart/form-data to a route that takes them."
)
NO_ROOM = "The server's disk is too nearly full for this upload. Tell whoever runs the server."


def admit(method: str, path: str, headers: Mapping[str, str], address: str) -> Limit:
    """The limit on a body that is not small. Raises `Refusal` if none is taken."""
    try:
        limit = TAKES_FILES.get(resolve(path).view_name)
    except Resolver404:
        raise Refusal(404, "There is no such route.") from None
    is_form = headers.get("CONTENT_TYPE", "").lower().startswith("multipart/form-data")
    if not (limit and is_form and method == "POST"):
        raise Refusal(413, TOO_LARGE)
    _require_sign_in(headers, address)
    return limit


def check_size(size: int, limit: Limit) -> None:
    # The form's other fields and its separators come on top of the file.
    if size > limit.value + SMALL_BYTES:
        raise Refusal(413, f"The upload is too large: {limit.excess}.")


def check_room(size: int, received: int, in_hand: int) -> None:
    """`in_hand` is what has arrived of all bodies, each of which Django has yet to copy.

    What other requests only announce does not count, or announcing would keep everyone out.
    """
    needed = in_hand + 2 * (size - received)
    free = shutil.disk_usage(settings.HOME).free
    may_use_reserve = size <= SCAN_BYTES and in_hand <= FROM_RESERVE_BYTES
    if needed > free - (0 if may_use_reserve else disk.RESERVE.value):
        raise Refusal(413, NO_ROOM)


def _require_sign_in(headers: Mapping[str, str], address: str) -> None:
    """Only that the sender has an account. The view decides what that account may do."""
    request = HttpRequest()
    request.META = {"HTTP_AUTHORIZATION": headers.get("AUTHORIZATION", ""), "REMOTE_ADDR": address}
    cookies = parse_cookie(headers.get("COOKIE", ""))
    request.session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    try:
        if not (Token().authenticate(request) or get_user(request).is_authenticated):  # type: ignore[arg-type]
            raise AuthenticationFailed("Sign in, or give a token, to send files.")
    except AuthenticationFailed as error:
        raise Refusal(401, str(error.detail), {"WWW-Authenticate": "Token"}) from None
    except Throttled as error:
        raise Refusal(429, str(error.detail), {"Retry-After": "60"}) from None
