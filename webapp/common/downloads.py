"""Responses that a browser saves as a file."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from nas_engine.tables import for_spreadsheets


def download(content: str | bytes, kind: str, name: str) -> HttpResponse:
    return HttpResponse(
        content, kind, headers={"Content-Disposition": content_disposition_header(True, name)}
    )


def csv_download(text: str, name: str) -> HttpResponse:
    return download(for_spreadsheets(text), "text/csv; charset=utf-8", name)
