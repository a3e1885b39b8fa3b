"""An answer that is given in place of reading a request."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from webapp.common.errors import error_body


class Refusal(Exception):
    """In the API's form of error. Waitress sends it as it sends its own errors."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        self.code, self.body, self.headers = status, detail, headers or {}

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        return (
            f"{self.code} {HTTPStatus(self.code).phrase}",
            [("Content-Type", "application/json"), *self.headers.items()],
            json.dumps(error_body(self.body)).encode(),
        )
