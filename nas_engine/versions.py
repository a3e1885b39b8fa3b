"""Reading JSON files that are stamped with a format version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from nas_engine.errors import InputError

Stored = TypeVar("Stored", bound=BaseModel)


def read_versioned(
    model: type[Stored], file: Path, newest: int, what: str, name: str = ""
) -> Stored:
    if not file.is_file():
        raise InputError(f"{file.parent} is not {what}: it has no {file.name}.")
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] > newest:
            raise InputError(
                f"{name or file.parent} was made by a newer mednas. Upgrade to use it."
            )
        return model.model_validate(stored)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is damaged, or is not from {what}.") from None
