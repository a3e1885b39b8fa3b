"""Form fields made from the engine's options, which also do the validating."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from pydantic import BaseModel

from nas_engine.core.errors import InputError
from nas_engine.core.validation import SettingError, allowed, schema

# As 50,000 or 50 000. A leading zero shows that a comma is a decimal one, as in 0,001.
IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?")


@dataclass
class Unanswered(Exception):
    """What a form must know before it acts. `choices` has a button's words for each answer."""

    text: str
    choices: dict[str, str]


class NumberText(forms.CharField):
    """The engine validates it. Pages print numbers in thousands, so people type them so."""

    def to_python(self, value: Any) -> str:
        text = super().to_python(value) or ""
        return re.sub(r"[,\s]", "", text) if IN_THOUSANDS.fullmatch(text) else text


class OptionsForm(forms.Form):
    """An empty field leaves its option at the default."""

    question: Unanswered | None = None

    def add_options(self, model: type[BaseModel]) -> None:
        for name in model.model_fields.keys() - self.fields.keys():
            self.fields[name] = _field(model, name)

    def typed(self, model: type[BaseModel]) -> dict[str, Any]:
        data = self.cleaned_data
        return {name: data[name] for name in model.model_fields if data.get(name)}

    def answer_to(self, question: str, choices: dict[str, str]) -> str:
        """The key of the button that was pressed. Until one is, `showing_errors` asks.

        An answer counts only for the very question that was shown, so it lapses when the form
        is changed in a way that matters.
        """
        if self.data.get("asked") == question and self.data.get("answer") in choices:
            return self.data["answer"]
        raise Unanswered(question, choices)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Put the engine's refusal beside the field that it is about."""
        try:
            yield
        except Unanswered as question:
            self.question = question
        except SettingError as error:
            known = error.name in self.fields
            self.add_error(*((error.name, error.problem) if known else (None, str(error))))
        except InputError as error:
            self.add_error(None, str(error))


@contextmanager
def saying_refusals(request: HttpRequest) -> Iterator[None]:
    """For a button with no form to show a refusal in: the next page says it."""
    try:
        yield
    except InputError as error:
        messages.error(request, str(error))


def _field(model: type[BaseModel], name: str) -> forms.Field:
    field = schema(model, name)
    words = {"label": field["title"], "help_text": field["description"], "required": False}
    if choices := ["true", "false"] if field["type"] == "boolean" else field.get("enum"):
        return forms.ChoiceField(choices=[("", "default"), *((c, c) for c in choices)], **words)
    # With autocomplete off, Back would empty these fields and keep the others.
    widget = forms.TextInput({"title": allowed(model, name)})
    kind = NumberText if field["type"] in ("integer", "number") else forms.CharField
    return kind(max_length=2000, widget=widget, **words)
