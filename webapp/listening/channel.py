"""One client's connection. It stops reading a large body until that has been admitted."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from django.db import close_old_connections
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ErrorTask

from nas_engine.core.disk import PASSING_ERRORS
from nas_engine.core.limits import Limit
from webapp.common.errors import BUG, why_unavailable
from webapp.listening import admission
from webapp.listening.draining import Drain
from webapp.listening.refusal import Refusal

logger = logging.getLogger(__name__)


class Request(HTTPRequestParser):
    # The limit on its body, once that has been admitted.
    limit: Limit | None = None

    @property
    def size(self) -> int:
        """A body that is sent in chunks announces none."""
        return max(self.content_length, self.body_bytes_received)

    @property
    def needs_admission(self) -> bool:
        return self.size > admission.SMALL_BYTES and not self.limit

    def received(self, data: bytes) -> int:
        try:
            consumed = super().received(data)
        except OSError as error:
            if error.errno not in PASSING_ERRORS:
                raise
            self.error, self.completed = Refusal(413, admission.NO_ROOM), True
            return len(data)
        # Requests that are sent without waiting for answers would hold a thread until those are
        # read. Closing after the first is allowed, and tells the client to send the rest again.
        if self.completed and not self.empty and data[consumed:].strip():
            self.connection_close = True
        return consumed

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, which fails on a full disk
            super().close()


class RefusalTask(ErrorTask):
    def execute(self) -> None:
        """Waitress's own errors, such as for a malformed header, take the API's form too."""
        if not isinstance(error := self.request.error, Refusal):
            self.request.error = Refusal(error.code, f"{error.reason}: {error.body}")
        self.channel.was_refused = True
        super().execute()


class Admission:
    """A task for waitress's threads, since the thread that serves all sockets must never wait."""

    def __init__(self, channel: "Channel", request: Request) -> None:
        self.channel, self.request = channel, request

    def service(self) -> None:
        self.channel.server.trigger.pull_trigger(partial(self.channel.go_on, self._verdict()))

    def cancel(self) -> None:
        self.channel.cancel()

    def _verdict(self) -> Limit | Refusal:
        request, address = self.request, self.channel.addr[0]
        try:
            close_old_connections()
            return admission.admit(request.command, request.path, request.headers, address)
        except Refusal as refusal:
            return refusal
        except Exception as error:
            if cause := why_unavailable(error):
                return Refusal(503, cause)
            logger.exception("Admitting a request failed")
            return Refusal(500, BUG)


class Channel(HTTPChannel):
    parser_class, error_task_class = Request, RefusalTask
    request: Any
    is_being_admitted = was_refused = False

    @property
    def waits_for_client(self) -> bool:
        """To send a request, or to read an answer."""
        return not self.is_being_admitted and bool(self.total_outbufs_len or not self.requests)

    @property
    def is_transferring(self) -> bool:
        return bool(self.total_outbufs_len or (self.request and self.request.limit))

    @property
    def bytes_in_hand(self) -> int:
        return sum(each.body_bytes_received for each in (self.request, *self.requests) if each)

    def readable(self) -> bool:
        return not self.is_being_admitted and super().readable()

    def received(self, data: bytes) -> bool:
        was_taken = super().received(data)
        if self.request and self.request.needs_admission:
            self.is_being_admitted = True
            self.server.add_task(Admission(self, self.request))
        elif self.request and self.request.limit:
            self._check_body()
        return was_taken

    def send_continue(self, flush: bool = True) -> None:
        if not self.request.needs_admission:
            super().send_continue(flush)

    def go_on(self, verdict: Limit | Refusal) -> None:
        self.is_being_admitted = False
        if not (self.connected and self.request):
            return
        if isinstance(verdict, Refusal):
            self._refuse(verdict)
            return
        self.request.limit = verdict
        self._check_body()
        if self.request and self.request.expect_continue:
            self.send_continue()

    def handle_close(self) -> None:
        if self.was_refused and self.connected:
            with suppress(OSError):
                Drain(self.socket, self._map)
        if self.request:
            self.request.close()
        super().handle_close()

    def _check_body(self) -> None:
        request = self.request
        in_hand = sum(each.bytes_in_hand for each in self.server.active_channels.values())
        try:
            admission.check_size(request.size, request.limit)
            admission.check_room(request.size, request.body_bytes_received, in_hand)
        except Refusal as refusal:
            self._refuse(refusal)

    def _refuse(self, refusal: Refusal) -> None:
        with self.requests_lock:
            request, self.request = self.request, None
            request.error, request.completed = refusal, True
            request.close()
            self.requests.append(request)
            self.server.add_task(self)
