"""Text from files that do not state their encoding."""

import math


def encoding_of(data: bytes, *choices: str) -> str | None:
    """The first of `choices` that fits. How plausible a text looks is no guide for ids."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=list(choices), threshold=math.inf)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in choices if name in fitting), None)
