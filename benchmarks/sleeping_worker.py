"""A real worker whose trainer only sleeps, and which needs no torch."""

import sys
import time
from types import SimpleNamespace
from typing import Any

from nas_engine.search.trials import Outcome, TrialSpec
from webapp.cli import app

SECONDS = 2


def run_trial(spec: TrialSpec, *_: Any) -> Outcome:
    from benchmarks.large_run import made_up_outcome

    time.sleep(SECONDS)
    return made_up_outcome(spec, 0.6)


if __name__ == "__main__":
    device = SimpleNamespace(open_device=lambda _: SimpleNamespace(where="none"), gpu_names=list)
    stand_ins = {"trial": SimpleNamespace(run_trial=run_trial), "device": device}
    sys.modules |= {f"nas_engine.training.{name}": each for name, each in stand_ins.items()}  # type: ignore[misc]
    app(["worker", "--queue", "training"])
