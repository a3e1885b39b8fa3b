"""The web server, with its workers around it."""

import signal
import socket
import tempfile
from contextlib import ExitStack
from importlib import import_module
from threading import Event
from typing import Any, Self

from django.conf import settings
from filelock import FileLock, Timeout

from nas_engine.core import memory
from nas_engine.core.errors import InputError
from webapp.celery import check_broker, declare_queues
from webapp.common.address import site_url
from webapp.jobs.supervisor import supervised_workers
from webapp.listening.listener import THREADS, Listener
from webapp.wsgi import application

WORKERS = (["--queue", "imports"], ["--queue", "training", "--every-gpu"])


class Server(ExitStack):
    def __init__(self, host: str, port: int, workers: bool) -> None:
        super().__init__()
        self.workers, self._stopping = workers, Event()
        self._take_home()
        check_broker()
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
        # Large scans that wait for memory must leave threads for everything else.
        memory.most_waiting = THREADS // 2
        scheme = "https" if settings.SESSION_COOKIE_SECURE else "http"
        self._waitress = Listener(application, listener, scheme)

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        declare_queues()
        if self.workers:
            self.enter_context(supervised_workers(WORKERS, self._stopping))
        return self

    def run(self) -> None:
        """Until Ctrl-C or SIGTERM."""
        import_module(settings.ROOT_URLCONF)  # now, and not during the first request
        self._waitress.run()

    def _take_home(self) -> None:
        """A home has one address, which sign-in links lead to."""
        try:
            self.enter_context(FileLock(settings.HOME / "serve.lock", blocking=False))
        except Timeout:
            raise InputError(
                f"A server already runs on {settings.HOME}, at {site_url()}. Stop it first, or "
                "give this one another MEDNAS_HOME. `mednas worker` adds a worker to it."
            ) from None

    def _stop(self, *_: Any) -> None:
        """The workers begin to stop while the last requests are answered."""
        if not self._stopping.is_set():
            self._stopping.set()
            raise KeyboardInterrupt
