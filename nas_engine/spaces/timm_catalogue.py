"""timm's networks as a family, for a process that must not load torch.

timm is asked in a process of its own. That takes seconds, so each answer is kept for its release.
"""

import json
import subprocess
import sys
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from importlib.metadata import version
from threading import Lock
from typing import Any, Literal

from platformdirs import user_cache_path

from nas_engine.core.files import write_text
from nas_engine.spaces.family import Family
from nas_engine.spaces.values import Size

NAMES = """
names = timm.list_models() + timm.list_models(include_tags=True)
answer = names + list(timm.models.get_deprecated_models())
"""
SIZE = """
from torch.utils.flop_counter import FlopCounterMode
with torch.device("meta"), FlopCounterMode(display=False) as counter:
    network = timm.create_model(sys.argv[1], num_classes=0).eval()
    _, rows, columns = shape = network.pretrained_cfg["input_size"]
    network(torch.empty(1, *shape))
answer = sum(map(torch.numel, network.parameters())), counter.get_total_flops() / 2 / rows / columns
"""
PATIENCE_SECONDS = 120
# A form asks again at every change, and each asking would start a process.
_asking = Lock()


class TimmNet(Family):
    """A whole network from timm, fine-tuned."""

    kind: Literal["timm"] = "timm"
    name: str

    @property
    def is_foreign(self) -> bool:
        return True

    def size(self) -> Size:
        """Without its last layer, and with the work for a pixel that it has at its own size."""
        parameters, each_pixel = _ask(SIZE, self.name) or (0, 0)
        return Size(parameters, 0, round(each_pixel * self.input.height * self.input.width))

    def lines(self) -> list[str]:
        return [f"{self.name}, from timm"]

    @property
    def published_weights(self) -> str:
        return self.name


def misspelling(name: str) -> str | None:
    """What is wrong with NETWORK or NETWORK.WEIGHTS, if anything, with the nearest names."""
    if not (names := _ask(NAMES)):
        return None
    if name in names:
        return None
    network = name.partition(".")[0]
    if network in names:
        problem = f"timm has no weights called {name}."
        own = [each for each in names if each.startswith(f"{network}.")]
        close = get_close_matches(name, own, cutoff=0)
    else:
        problem = f"timm has no network called {name}."
        alike = [each for each in names if ("." in each) == ("." in name)]
        close = get_close_matches(name.lower(), alike)
    return f"{problem} The nearest: {', '.join(close)}." if close else problem


@cache
def _ask(question: str, about: str = "names") -> Any:
    """None if timm cannot answer. It then shows its own error, when the training starts."""
    kept = user_cache_path("mednas") / f"timm-{version('timm')}-{about}.json"
    script = f"import json, sys, timm, torch{question}print(json.dumps(answer))"
    with _asking, suppress(subprocess.SubprocessError, OSError):
        with suppress(OSError, ValueError):
            return json.loads(kept.read_bytes())
        command = [sys.executable, "-P", "-c", script, about]
        printed = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=PATIENCE_SECONDS
        )
        answer = printed.stdout.splitlines()[-1]
        with suppress(OSError):
            write_text(kept, answer)
        return json.loads(answer)
