from typing import Any

from django import forms

from nas_engine.tasks.decision import Decision
from webapp.common.forms import OptionsForm
from webapp.datasets.models import Dataset
from webapp.results.models import TrainedModel


def _percent(label: str, hint: str) -> forms.FloatField:
    return forms.FloatField(label=label, min_value=1, max_value=100, required=False, help_text=hint)


class ThresholdForm(OptionsForm):
    label = forms.ChoiceField(label="Class to find", required=False)
    sensitivity = _percent(
        "Sensitivity, %",
        "To reach on the validation scans. Empty: weigh it and the specificity alike.",
    )
    specificity = _percent("Or specificity, %", "In place of a sensitivity.")

    def __init__(self, model: TrainedModel, data: Any = None) -> None:
        super().__init__(data)
        card, label = model.card(), self.fields["label"]
        self.applies = card.target.task in ("classes", "multi-label")
        none = [("", "None: answer the most likely class")] if len(model.classes) > 2 else []
        if card.target.task == "multi-label":
            label.label, none = "Finding", [("", "Every finding")]
        label.choices = [*none, *((name, name) for name in model.classes)]  # type: ignore[attr-defined]
        if isinstance(decision := card.decision, Decision):
            targets = (decision.target_sensitivity, decision.target_specificity)
            sensitivity, specificity = (each and f"{100 * each:g}" for each in targets)
            self.initial = {"label": model.classes[decision.positive]}
            self.initial |= {"sensitivity": sensitivity, "specificity": specificity}

    def chosen(self) -> dict[str, Any]:
        """As the API takes them."""
        given = self.cleaned_data
        shares = {
            name: given[name] and given[name] / 100 for name in ("sensitivity", "specificity")
        }
        return {"label": given["label"], **shares}


class ExternalForm(OptionsForm):
    """Once a dataset is chosen, it has a field for each of that dataset's classes."""

    dataset = forms.ModelChoiceField(Dataset.objects.none(), empty_label="Choose…")

    def __init__(self, model: TrainedModel, user: Any, data: Any = None, chosen: str = "") -> None:
        super().__init__(data, initial={"dataset": chosen})
        usable = Dataset.objects.visible_to(user).filter(versions__status="done").distinct()
        self.datasets = usable.exclude(pk=model.run.version.dataset_id)
        self.fields["dataset"].queryset = self.datasets  # type: ignore[attr-defined]
        chosen = str(self["dataset"].value() or "")
        dataset = self.datasets.filter(pk=chosen[:18]).first() if chosen.isdecimal() else None
        self.classes = dataset.usable.manifest().classes if dataset and dataset.usable else []
        if not model.card().probability_names:  # a number needs no map
            self.classes = []
        ours = {name.casefold(): str(number) for number, name in enumerate(model.classes)}
        self.targets = dict(zip(map(str, range(len(model.classes))), model.classes, strict=True))
        for index, name in enumerate(self.classes):
            self.fields[f"class_{index}"] = forms.ChoiceField(
                label=f"Its “{name}” is",
                choices=[("", "Choose…"), *self.targets.items(), ("out", "(left out)")],
                initial=ours.get(name.casefold()),
            )

    def class_map(self) -> dict[str, str]:
        picks = (self.cleaned_data[f"class_{index}"] for index in range(len(self.classes)))
        return {
            name: self.targets.get(pick, "") for name, pick in zip(self.classes, picks, strict=True)
        }
