"""Accepting connections, and closing those that would keep others out."""

import resource
import socket
from collections.abc import Callable
from typing import Any

from waitress.server import TcpWSGIServer

from webapp.listening.admission import SMALL_BYTES
from webapp.listening.channel import Channel
from webapp.listening.draining import Drain

THREADS = 16
MOST_CONNECTIONS = 1000
SILENT_SECONDS = 60
# A connection's socket, its body and its answer, and a share for the database and for Django.
FILES_A_CONNECTION = 4


class Listener(TcpWSGIServer):
    channel_class = Channel

    def __init__(self, application: Callable, listening: socket.socket, scheme: str) -> None:
        self._most = min(MOST_CONNECTIONS, _allow_more_files() // FILES_A_CONNECTION)
        super().__init__(
            application,
            _sock=listening,
            bind_socket=False,
            sockinfo=(listening.family, listening.type, listening.proto, listening.getsockname()),
            threads=THREADS,
            url_scheme=scheme,
            asyncore_use_poll=True,
            # Here waitress stops accepting, which it reaches only if no connection is idle.
            connection_limit=self._most + 10,
            channel_timeout=SILENT_SECONDS,
            cleanup_interval=5,
            max_request_header_size=64 * 2**10,
            max_request_body_size=2**62,  # admission has the limits
            # A body is read at most twice before it is admitted, and is not on disk by then.
            recv_bytes=SMALL_BYTES,
            inbuf_overflow=2 * SMALL_BYTES + 1,
            # Answers stay in memory too, so that a full disk does not cut them short.
            outbuf_high_watermark=8 * 2**20,
            outbuf_overflow=64 * 2**20,
        )

    def handle_accept(self) -> None:
        """When all places are taken, the connection that has been silent longest gives way."""
        waiting = self._waiting_for_clients() if len(self._map) >= self._most else []
        super().handle_accept()
        if waiting:
            min(waiting, key=lambda each: (each.is_transferring, each.last_activity)).handle_close()

    def maintenance(self, now: float) -> None:
        """Waitress would wait for ever on a client that has stopped reading a long answer."""
        for each in self._waiting_for_clients():
            if each.last_activity < now - self.adj.channel_timeout:
                each.handle_close()

    def _waiting_for_clients(self) -> list[Any]:
        connections = (each for each in self._map.values() if isinstance(each, Channel | Drain))
        return [each for each in connections if each.waits_for_client]


def _allow_more_files() -> int:
    """How many files this process may have open. The usual 1,024 can be raised without rights."""
    present, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_CONNECTIONS * FILES_A_CONNECTION
    allowed = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    if present != resource.RLIM_INFINITY and present < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, most))
    return allowed
