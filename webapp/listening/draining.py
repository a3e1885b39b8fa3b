"""Closing a connection whose client is still sending a body that was refused."""

import socket
import time
from contextlib import suppress
from typing import Any

from waitress.wasyncore import dispatcher


class Drain(dispatcher):
    """Reads and drops what still comes.

    Most clients read the answer only when they have sent it all. Closing before then would reset
    the connection, and they would never learn why.
    """

    waits_for_client, is_transferring = True, False

    def __init__(self, connection: socket.socket, connections: dict[int, Any]) -> None:
        connection.shutdown(socket.SHUT_WR)
        super().__init__(connection.dup(), connections)
        # It never advances, so the connection ends as an idle one does.
        self.last_activity = time.time()

    def writable(self) -> bool:
        return False

    def handle_read(self) -> None:
        with suppress(BlockingIOError):
            self.recv(2**18)

    def handle_close(self) -> None:
        self.close()
