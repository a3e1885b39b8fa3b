"""The form that reads a dataset again in another way."""

from typing import Any

from django import forms

from nas_engine.core.validation import as_text
from nas_engine.core.wording import some
from nas_engine.data.labels.spelling import spelling_key
from webapp.datasets.forms import ImportForm
from webapp.datasets.intake import SHEET_ENDINGS
from webapp.datasets.models import Dataset

# The options that say where the classes come from.
LABEL_SOURCES = ("label_column", "class_folder", "finding")


class CorrectionForm(ImportForm):
    """It opens on the last attempt, and offers the columns and classes of the version in use."""

    new_sheet = forms.FileField(
        label="Add or replace a sheet",
        help_text="CSV or Excel. It replaces a sheet of the same file name, and joins any others.",
        max_length=200,
        required=False,
        widget=forms.FileInput({"accept": ",".join(SHEET_ENDINGS)}),
    )
    remove_sheets = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, dataset: Dataset, data: Any = None, files: Any = None) -> None:
        options, usable = dataset.latest.options, dataset.usable
        initial = {name: as_text(value) for name, value in options.items()}
        super().__init__(data, files, initial=initial)
        self.attempt = str(dataset.latest.pk)
        self.in_use = usable.options if usable else {}
        self.summary = (usable.summary if usable else None) or {}
        self.columns: list[str] = self.summary.get("columns", [])
        added = [(name, f"Stop using {name}") for name in dataset.latest.sheet_names]
        self.fields["remove_sheets"].choices = added  # type: ignore[attr-defined]
        for name, field in self.fields.items():
            if name.endswith("_column"):
                field.widget.attrs |= {"list": "columns", "placeholder": self._found(name)}
        self._add_classes(options.get("class_renames", {}))

    def is_outdated(self) -> bool:
        """Its class fields go by position, so they fit only the import that they were made for."""
        return self.data.get("attempt", self.attempt) != self.attempt

    def class_fields(self) -> list[forms.BoundField]:
        return [self[f"class_{index}"] for index in range(len(self.classes))]

    def options(self) -> dict[str, Any]:
        options = super().options()
        if self.classes:
            options["class_renames"] = self._meant(self._typed_renames())
        return options

    def _found(self, option: str) -> str:
        return self.summary.get("mapping", {}).get(option, "")

    def _add_classes(self, renames: dict[str, str]) -> None:
        self.counts: dict[str, int] = self.summary.get("original_classes", {})
        self.renames = {spelling_key(old): new for old, new in renames.items()}
        # An attempt with other labels may have renamed classes that the version in use lacks.
        known = set(map(spelling_key, self.counts))
        others = [old for old in renames if spelling_key(old) not in known]
        self.classes = [*self.counts, *others] if self.counts else []
        if self.classes:
            del self.fields["class_renames"]
        for index, name in enumerate(self.classes):
            self.fields[f"class_{index}"] = forms.CharField(
                label=f"{name} ({self.counts[name]:,})" if name in self.counts else name,
                initial=self.renames.get(spelling_key(name), name),
                max_length=200,
                required=False,
            )

    def _typed_renames(self) -> dict[str, str]:
        typed = (self.cleaned_data[field.name] for field in self.class_fields())
        # A class that was given its own name, such as NA or -1, was thereby said to be one.
        return {
            old: new
            for old, new in zip(self.classes, typed, strict=True)
            if old != new or spelling_key(old) in self.renames
        }

    def _meant(self, renames: dict[str, str]) -> dict[str, str]:
        """An import fails on a class to rename that it does not find, so doubts are asked."""
        has_other_labels = any(map(self._differs, LABEL_SOURCES))
        doubtful = [old for old in renames if (old in self.counts) == has_other_labels]
        # A page cannot keep a chosen file while it asks. If they do not fit, the import says so.
        if not doubtful or self.cleaned_data["new_sheet"]:
            return renames
        changes = some(f"{old} → {renames[old] or 'left out'}" for old in doubtful)
        question = f"The labels' source has changed since these were made: {changes}. Keep them?"
        choices = {"keep": "Keep them, and import", "drop": "Drop them, and import"}
        if self.answer_to(question, choices) == "keep":
            return renames
        return {old: new for old, new in renames.items() if old not in doubtful}

    def _differs(self, option: str) -> bool:
        """Typing the column that was found anyway changes nothing."""
        same = (self.in_use.get(option) or "", self._found(option) or self.in_use.get(option) or "")
        return self.cleaned_data[option].casefold() not in map(str.casefold, same)
