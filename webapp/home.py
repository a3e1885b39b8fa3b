"""The folder that holds all of a server's state."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from nas_engine.evaluation.ledger import Ledger


def open_home() -> Path:
    home = Path(os.environ.get("MEDNAS_HOME") or user_data_path("mednas")).expanduser().resolve()
    # It holds patients' scans on a machine that others share, whoever made the folder.
    for private in (home, home / "uploading", home / "datasets"):
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def open_ledger() -> Ledger:
    """The command line and the server keep one count of the models scored on each test split."""
    return Ledger(open_home() / "ledger")


def private_file(path: Path) -> Path:
    """The path, made as an empty file that only this user can read if it is not there yet."""
    if not path.exists():
        path.touch(mode=0o600)
    return path


def secret_key(home: Path) -> str:
    with FileLock(home / "secret_key.lock"):
        file = private_file(home / "secret_key")
        if not file.stat().st_size:
            file.write_text(secrets.token_urlsafe(50), encoding="ascii")
        return file.read_text(encoding="ascii")
