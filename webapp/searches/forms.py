from typing import Any

from django import forms

from nas_engine.core.validation import as_text
from nas_engine.evidence.advice import USUAL_FOLDS, why_folds
from nas_engine.settings.config import GROUPS, Settings
from nas_engine.settings.presets import PRESET_TITLES, PRESETS, resolve
from webapp.common.forms import OptionsForm
from webapp.datasets.models import Dataset, DatasetVersion
from webapp.datasets.services import ready_version

UP_FRONT = ("minutes", "size", "folds", "image_size", "compare")
COMMON = ("preset", "image_size", "name", "compare")
SIZES = {"": "Small", "accurate": "The most accurate, whatever its size"}

WHO_SEES_NAME = "People who only predict see it too, with the dataset's name left out."


def choice_of(version: DatasetVersion) -> str:
    """Its value in the form: the dataset's id, and for an earlier version its number too."""
    is_newest = version == version.dataset.usable
    return str(version.dataset_id) if is_newest else f"{version.dataset_id}.{version.number}"


class DescriptionForm(forms.Form):
    name = forms.CharField(max_length=200, help_text=WHO_SEES_NAME)
    comment = forms.CharField(max_length=5000, required=False, widget=forms.Textarea({"rows": 5}))


class RunForm(OptionsForm):
    dataset = forms.ChoiceField()
    preset = forms.ChoiceField(label="Method", choices=PRESET_TITLES.items())
    name = forms.CharField(
        max_length=200, required=False, help_text=f"Empty: named for its dataset. {WHO_SEES_NAME}"
    )
    compare = forms.BooleanField(
        required=False,
        label=Settings.model_fields["compare"].title,
        help_text=Settings.model_fields["compare"].description or "",
    )

    def __init__(self, user: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.add_options(Settings)
        self.fields["size"] = forms.ChoiceField(
            label="Model size",
            choices=SIZES.items(),
            required=False,
            help_text="Small is about half a million parameters, or 2 MB.",
        )
        self.fields["folds"].help_text = (
            "Cross-validation of the whole search. Empty: 5 folds where the test split is small. "
            "Type none for one split."
        )
        self.datasets = Dataset.objects.visible_to(user).filter(versions__status="done").distinct()
        self._offer_versions()

    def _offer_versions(self) -> None:
        """Each dataset's newest version, and in a section of their own the earlier ones."""
        self.versions: dict[str, tuple[Dataset, int | None]] = {}
        newest: list[tuple[str, str]] = []
        earlier: list[tuple[str, str]] = []
        for dataset in self.datasets.prefetch_related("versions"):
            done = [version for version in dataset.versions.all() if version.done]
            for version in done:
                is_newest, value = version == done[0], choice_of(version)
                self.versions[value] = dataset, None if is_newest else version.number
                words = str(version) if len(done) > 1 else dataset.name
                (newest if is_newest else earlier).append((value, words))
        sections = [("Earlier versions", earlier)] if earlier else []
        self.fields["dataset"].choices = [*newest, *sections]  # type: ignore[attr-defined]

    def version(self) -> DatasetVersion:
        return ready_version(*self.versions[self.cleaned_data["dataset"]])

    def overrides(self) -> dict[str, Any]:
        return self.typed(Settings) | ({"folds": USUAL_FOLDS} if self.why_folds() else {})

    def why_folds(self) -> str | None:
        """The reason, if the form chooses folds because the person has not."""
        is_open = not {"folds", "fold_column"} & self.typed(Settings).keys()
        is_auto = self.cleaned_data["preset"] == "auto"
        return why_folds(self.version().manifest()) if is_open and is_auto else None

    def groups(self) -> list[dict[str, Any]]:
        """The settings that are folded away. A group opens if it holds a value or an error."""
        names = {"Method, image size, name and baselines": list(COMMON)} | {
            title: [name for name in group.model_fields if name not in UP_FRONT]
            for title, group in GROUPS.items()
        }
        groups = []
        for title, group in names.items():
            fields = [self[name] for name in group]
            is_open = any(
                field.errors or field.value() not in (None, "", False, "auto") for field in fields
            )
            groups.append({"title": title, "fields": fields, "open": is_open})
        return groups

    @staticmethod
    def preset_values() -> dict[str, dict[str, str]]:
        """What an empty field stands for, in each preset."""
        return {
            preset: {name: as_text(value) for name, value in resolve(preset, {})}
            for preset in PRESETS
        }
