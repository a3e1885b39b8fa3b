"""Where a run keeps its working files. No torch."""

import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    store: Path
    folder: Path

    def weights(self, number: int) -> Path:
        return self.folder / f"{number}.safetensors"

    def checkpoint(self, number: int) -> Path:
        return self.folder / f"{number}.checkpoint.safetensors"

    def holds_training(self) -> bool:
        """Whether any trial has finished or reached a checkpoint."""
        return any(self.folder.glob("*.safetensors"))

    def clear(self) -> None:
        """Once the model is exported, no trial's weights are needed. The store may be shared."""
        shutil.rmtree(self.folder, ignore_errors=True)
