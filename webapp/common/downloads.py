"""Responses that a browser saves as a file."""

import json
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer

from nas_engine.core.tables import as_csv, for_spreadsheets


class ByFormatAlone(DefaultContentNegotiation):
    """A route that gives a picture or a file would otherwise refuse `Accept: image/png`."""

    def get_accept_list(self, request: Any) -> list[str]:
        return ["*/*"]


class TableRenderer(BaseRenderer):
    """A list as CSV. An object in a cell is spread over columns, as `best.val_auc`."""

    media_type, format = "text/csv", "csv"

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None
    ) -> bytes:
        response = renderer_context["response"]
        if response.exception:
            response["Content-Type"] = "application/json"
            return json.dumps(data).encode()
        name = (
            renderer_context["request"].path.removeprefix("/api/v1").replace("/", "-").rstrip("-")
        )
        response["Content-Disposition"] = content_disposition_header(True, f"mednas{name}.csv")
        rows = [flattened(row) for row in data]
        header = list(dict.fromkeys(name for row in rows for name in row))
        return for_spreadsheets(
            as_csv(header, ([row.get(name) for name in header] for row in rows))
        )


def flattened(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            cells |= flattened(value, f"{prefix}{name}.")
        else:
            cells[prefix + name] = "; ".join(map(str, value)) if isinstance(value, list) else value
    return cells


def download(content: str | bytes, kind: str, name: str) -> HttpResponse:
    return HttpResponse(
        content, kind, headers={"Content-Disposition": content_disposition_header(True, name)}
    )


def csv_download(text: str, name: str) -> HttpResponse:
    return download(for_spreadsheets(text), "text/csv; charset=utf-8", name)
