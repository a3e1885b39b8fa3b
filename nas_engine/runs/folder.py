"""The folder that a local run lives in, and resumes from."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from nas_engine.core.errors import InputError
from nas_engine.core.files import DRAFT_PREFIX, remove_abandoned, write_text
from nas_engine.core.versions import Format
from nas_engine.data.manifest import Manifest
from nas_engine.runs.life import AFTERWARDS
from nas_engine.search.problem import Problem
from nas_engine.search.trials import Trial
from nas_engine.search.upgrades import run_with_todays_settings
from nas_engine.search.workspace import Workspace
from nas_engine.settings.config import Settings

FORMAT = Format("a mednas run", [run_with_todays_settings] * 2)
TRIAL = TypeAdapter(Trial)
LOCK = ".lock"


class RunRecord(BaseModel):
    format_version: int = FORMAT.version
    preset: str
    overrides: dict[str, Any]
    settings: Settings
    problem: Problem
    dataset: str = ""
    data_fingerprint: str
    # Of the files and the import options. While it holds, resuming need not read the scans again.
    data_stamp: str = ""
    seconds: float = 0
    exported: bool = False


class Busy(InputError):
    pass


class RunFolder:
    def __init__(self, path: Path, store: Path | None = None) -> None:
        self.path = path
        self.workspace = Workspace(store or path / "prepared", path / "weights")
        self.model = path / "model"
        self.manifest = self.workspace.store.with_name("manifest.json")
        self.stop_request = path / "stop"
        self._record = path / "run.json"

    def comparison(self, name: str) -> "RunFolder":
        return RunFolder(self.path / "comparisons" / name.replace(":", "-"), self.workspace.store)

    def check_usable(self) -> None:
        """A run replaces files of its own names, so it never moves into someone else's folder."""
        if self.has_begun():
            self.load()
        elif self.path.is_file() or any(map(_is_foreign, self.path.glob("*"))):
            raise InputError(f"{self.path} holds other files. Give a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path / LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Busy(f"{self.path} is in use by a run that is still going.") from None
        try:
            yield
        finally:
            lock.release()

    def has_progress(self) -> bool:
        done = any(trial.outcome for trial in self.history())
        return done or self.workspace.holds_training()

    def open(self, wanted: RunRecord) -> None:
        """Begin this run, or find it begun. One that never got anywhere is begun anew."""
        for folder in (self.path, self.path / "trials", self.workspace.folder):
            remove_abandoned(folder)
        if not self.has_progress():
            for leftover in ("trials", "prepared"):
                shutil.rmtree(self.path / leftover, ignore_errors=True)
            self.stop_request.unlink(missing_ok=True)
            self.save(wanted)
            return
        found = self.load()
        # A release may change a preset. The run keeps its own values wherever its user gave none.
        # It also keeps the pretrained networks whose weights it could get.
        given = (found.overrides.keys() | wanted.overrides.keys()) - {"trunks"}
        differing = ["preset"] if found.preset != wanted.preset else []
        differing += [
            name
            for name, value in wanted.settings
            if name in given and getattr(found.settings, name) != value and name not in AFTERWARDS
        ]
        if differing or found.data_fingerprint != wanted.data_fingerprint:
            cause = f"another {', '.join(differing)}" if differing else "other data"
            raise InputError(
                f"{self.path} holds a run with {cause}. Repeat its command to resume it, "
                "or give another folder."
            )
        added = {name: getattr(wanted.settings, name) for name in AFTERWARDS}
        settings = found.settings.model_copy(update=added)
        update = {"settings": settings, "overrides": wanted.overrides, "dataset": wanted.dataset}
        self.save(found.model_copy(update=update))

    def load(self) -> RunRecord:
        return FORMAT.read(RunRecord, self._record)

    def save(self, record: RunRecord) -> None:
        write_text(self._record, record.model_dump_json(indent=1))

    def load_manifest(self) -> Manifest:
        if not self.manifest.exists():
            raise InputError(
                f"{self.path} does not list its scans. Repeat its command once: "
                "nothing trains again."
            )
        return _loaded(self.manifest, self.manifest.stat().st_mtime_ns)

    def has_begun(self) -> bool:
        return self._record.exists()

    def read_result(self) -> dict[str, Any]:
        file = self.path / "result.json"
        return json.loads(file.read_bytes()) if file.exists() else {}

    def write_result(self, result: dict[str, Any]) -> None:
        write_text(self.path / "result.json", json.dumps(result, indent=1))

    def history(self) -> list[Trial]:
        files = sorted((self.path / "trials").glob("*.json"), key=lambda file: int(file.stem))
        return [TRIAL.validate_json(file.read_bytes()) for file in files]

    def save_trial(self, trial: Trial) -> None:
        write_text(
            self.path / "trials" / f"{trial.spec.number}.json", TRIAL.dump_json(trial).decode()
        )


def _is_foreign(entry: Path) -> bool:
    """A run that was killed in its first write leaves its lock and a draft."""
    return entry.name != LOCK and not entry.name.startswith(DRAFT_PREFIX)


def finished_folder(path: Path) -> RunFolder:
    """A finished run, from its folder or its model's."""
    in_run = path.name == "model" and (path.parent / "run.json").exists()
    folder = RunFolder(path.parent if in_run else path)
    if not folder.load().exported:
        raise InputError(f"{path} has no model yet. Repeat its command, or use `mednas stop`.")
    return folder


@lru_cache(maxsize=1)
def _loaded(manifest: Path, *its_version: int) -> Manifest:
    return Manifest.load(manifest)
