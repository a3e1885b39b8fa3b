"""Checking a name against timm's source text, since importing timm would load torch."""

import re
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path

NETWORK = re.compile(r"^@register_model\s+def (\w+)", re.MULTILINE)
RENAMED = re.compile(r"^register_model_deprecations\(.*?^\}\)", re.MULTILINE | re.DOTALL)
KEY = re.compile(r"""["'](\w[\w.-]*)\*?["']\s*:""")


def misspelling(name: str) -> str | None:
    """What is wrong with NETWORK or NETWORK.WEIGHTS, if anything, with the nearest names."""
    networks, weights = _names()
    network = name.partition(".")[0]
    # A timm that is laid out otherwise is left to judge for itself, when the training starts.
    if not networks or name in networks or name in weights:
        return None
    if network in networks:
        problem = f"timm has no weights called {name}."
        own = [each for each in weights if each.startswith(f"{network}.")]
        if not own:
            return None  # the names of its weights are computed
        close = get_close_matches(name, own, cutoff=0)
    else:
        problem = f"timm has no network called {name}."
        close = get_close_matches(name.lower(), weights if "." in name else networks)
    return f"{problem} The nearest: {', '.join(close)}." if close else problem


@cache
def _names() -> tuple[frozenset[str], frozenset[str]]:
    package = find_spec("timm")
    if not (package and package.origin):
        return frozenset(), frozenset()
    networks: set[str] = set()
    keys: set[str] = set()
    for file in Path(package.origin).with_name("models").rglob("*.py"):
        source = file.read_text(encoding="utf-8")
        networks.update(NETWORK.findall(source), KEY.findall("".join(RENAMED.findall(source))))
        keys.update(KEY.findall(source))
    weights = (key for key in keys if "." in key and key.partition(".")[0] in networks)
    return frozenset(networks), frozenset(weights)
