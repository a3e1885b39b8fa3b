"""Lists that may hold millions of rows, as CSV in flat memory."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from nas_engine.core.tables import as_csv, for_spreadsheets
from webapp.common.api import TableViewSet
from webapp.common.downloads import TableRenderer, flattened

ROWS_AT_ONCE = 1000


class StreamedTable(TableViewSet):
    """For a list with the newest row first, and no other order."""

    def columns(self, rows: QuerySet) -> list[str]:
        """The header is sent before the rows are read, so it has to be known without them."""
        return list(self.get_serializer().fields)  # type: ignore[attr-defined]

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(request.accepted_renderer, TableRenderer):
            return super().list(request, *args, **kwargs)
        rows = self.filter_queryset(self.get_queryset()).order_by("-pk")
        name = f"mednas-{request.path.rstrip('/').rpartition('/')[2]}.csv"
        return StreamingHttpResponse(
            self._pieces(rows),
            "text/csv; charset=utf-8",
            headers={"Content-Disposition": content_disposition_header(True, name)},
        )

    def _pieces(self, rows: QuerySet) -> Iterator[bytes]:
        """A query for each piece, so that a slow download holds no cursor open."""
        some, serializer = [*rows[:ROWS_AT_ONCE]], self.get_serializer()
        header = self.columns(rows)
        heading = as_csv(header, [])
        yield for_spreadsheets(heading)
        while some:
            cells = (flattened(serializer.to_representation(row)) for row in some)
            text = as_csv(header, (map(each.get, header) for each in cells))
            yield text.removeprefix(heading).encode()
            some = [*rows.filter(pk__lt=some[-1].pk)[:ROWS_AT_ONCE]]
