"""Neural architecture search for medical images, as a plain library.

run = nas_engine.run_search("scans.zip", "run", minutes=5)
run.evaluate()
nas_engine.load_model("run/model").predict("lesion.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nas_engine.errors import InputError

if TYPE_CHECKING:
    from nas_engine.api.datasets import check_data
    from nas_engine.api.models import Model, load_model
    from nas_engine.api.runs import Run, open_run
    from nas_engine.api.searching import estimate_run, run_search, stop_run, train_network

NOTICE = "For research only. Not for diagnosis or any other clinical use."

__all__ = [
    "NOTICE",
    "InputError",
    "Model",
    "Run",
    "check_data",
    "estimate_run",
    "load_model",
    "open_run",
    "run_search",
    "stop_run",
    "train_network",
]
# Imported on first use, so that importing the package costs nothing.
_MODULES = {
    "datasets": ("check_data",),
    "models": ("Model", "load_model"),
    "runs": ("Run", "open_run"),
    "searching": ("estimate_run", "run_search", "stop_run", "train_network"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"nas_engine.api.{module}"), name)
    raise AttributeError(f"module 'nas_engine' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
