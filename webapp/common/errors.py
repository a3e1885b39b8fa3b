"""The API's one form of error: `detail` in words, and `errors` by field."""

import logging
import sys
from collections.abc import Iterator
from typing import Any

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from nas_engine.core.disk import PASSING_ERRORS
from nas_engine.core.errors import InputError
from nas_engine.core.validation import SettingError

logger = logging.getLogger(__name__)
BUG = "Something went wrong. The cause is in the server's log."
NO_DISK = "The server cannot write to its disk, which may be full. Tell whoever runs the server."
NO_DATABASE = "The database is unreachable. Try again shortly."
NO_MEMORY = "The server has too little memory for this now. Try again shortly."
SCHEMA = {
    "type": "object",
    "required": ["detail", "errors"],
    "properties": {
        "detail": {"type": "string"},
        "errors": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": {"type": "string"}},
            "description": "The messages for each field or setting at fault.",
        },
        "setting": {"type": "string", "description": "The setting at fault, if one is."},
    },
}


def error_body(detail: str) -> dict[str, Any]:
    return {"detail": detail, "errors": {}}


def why_unavailable(error: BaseException | None) -> str | None:
    """The cause, if it lies in the machine and neither in the request nor in mednas."""
    if isinstance(error, OperationalError):
        code = getattr(error.__cause__, "sqlite_errorname", "")
        return NO_DISK if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) else NO_DATABASE
    if isinstance(error, OSError) and error.errno in PASSING_ERRORS:
        return NO_DISK
    return NO_MEMORY if isinstance(error, MemoryError) else None


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if cause := why_unavailable(error):
        logger.warning("A request failed. %s", cause)
        return Response(error_body(cause), status=503)
    if isinstance(error, SettingError):
        body = {"errors": {error.name: [error.problem]}, "setting": error.name}
        return Response({"detail": str(error), **body}, status=400)
    if isinstance(error, InputError):
        return Response(error_body(str(error)), status=400)
    response = exception_handler(error, context)
    if response and isinstance(error, ValidationError):
        errors = {name: list(_messages(each)) for name, each in response.data.items()}
        named = (f"{name}: {' '.join(each)}" for name, each in errors.items())
        detail = " ".join(named).replace("non_field_errors: ", "")
        response.data = {"detail": detail, "errors": errors}
    elif response:
        response.data = error_body(response.data["detail"])
    return response


def describe_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Add that form to every operation of the OpenAPI file."""
    result["components"]["schemas"]["Error"] = SCHEMA
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"]["4XX"] = {"description": "Refused.", "content": content}
            operation["responses"]["503"] = {"description": "Try later.", "content": content}
    return result


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request is malformed, or has too many files or fields."
    return _for_api(request, 400, detail) or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "There is no such route."
    return _for_api(request, 404, detail) or defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if detail := why_unavailable(sys.exception()):
        return _for_api(request, 503, detail) or HttpResponse(detail, "text/plain", status=503)
    return _for_api(request, 500, BUG) or defaults.server_error(request)


def _for_api(request: HttpRequest, status: int, detail: str) -> HttpResponse | None:
    is_api = request.path.startswith("/api/")
    return JsonResponse(error_body(detail), status=status) if is_api else None


def _messages(nested: Any) -> Iterator[str]:
    if isinstance(nested, str):
        yield nested
    else:
        for each in nested.values() if isinstance(nested, dict) else nested:
            yield from _messages(each)
