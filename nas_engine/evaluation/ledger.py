"""Which models have been scored on which test split: an empty file for each."""

from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path


@dataclass(frozen=True)
class Ledger:
    folder: Path

    def enter(self, key: str, weights: Path) -> None:
        with weights.open("rb") as file:
            model = file_digest(file, "sha256").hexdigest()
        (self.folder / key).mkdir(parents=True, exist_ok=True)
        (self.folder / key / model).touch()

    def count(self, key: str) -> int:
        return len(list((self.folder / key).glob("*")))
