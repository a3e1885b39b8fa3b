"""The web server, with its workers around it."""

import signal
import socket
import tempfile
from contextlib import ExitStack
from importlib import import_module
from typing import Self

from django.conf import settings
from waitress import create_server

from nas_engine.data import limits
from nas_engine.errors import InputError
from webapp.celery import declare_queues
from webapp.jobs.supervisor import supervised_workers
from webapp.wsgi import application

THREADS = 8


class Server(ExitStack):
    def __init__(self, host: str, port: int, workers: bool) -> None:
        super().__init__()
        self.workers = workers
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
        if host not in ("127.0.0.1", "::1", "localhost") and not settings.PUBLIC_URL:
            # Opened to the network with no address given, so any of the machine's names may come.
            settings.ALLOWED_HOSTS = ["*"]
        name = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(host, host)
        name = f"[{name}]" if ":" in name else name
        (settings.HOME / "address").write_text(f"http://{name}:{listener.getsockname()[1]}")
        # Waitress spools request bodies to the temporary folder, which is often small.
        tempfile.tempdir = settings.FILE_UPLOAD_TEMP_DIR
        self._waitress = create_server(
            application,
            sockets=[listener],
            threads=THREADS,
            max_request_body_size=limits.UPLOAD_BYTES.value,
            recv_bytes=2**20,
            url_scheme="https" if settings.SESSION_COOKIE_SECURE else "http",
        )

    def __enter__(self) -> Self:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        declare_queues()
        if self.workers:
            self.enter_context(supervised_workers())
        return self

    def run(self) -> None:
        """Until Ctrl-C or SIGTERM."""
        import_module(settings.ROOT_URLCONF)  # now, and not during the first request
        self._waitress.run()
