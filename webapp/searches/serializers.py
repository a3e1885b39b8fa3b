from typing import Any

from rest_framework import serializers

from nas_engine.settings.presets import PRESETS
from webapp.accounts.owned import OwnedField
from webapp.common.api import StrictSerializer
from webapp.datasets.models import Dataset
from webapp.jobs.models import Status
from webapp.searches.models import Epoch, Run, Trial
from webapp.searches.overview import (
    exported_model,
    run_notes,
    run_spreads,
    trial_drawings,
    trial_nodes,
)
from webapp.searches.standing import standing


class RunSerializer(serializers.ModelSerializer):
    name = serializers.CharField()
    dataset = serializers.IntegerField(source="version.dataset_id")
    dataset_version = serializers.IntegerField(source="version.number")
    project = serializers.IntegerField(source="version.dataset.project_id")
    user = serializers.CharField(allow_null=True)
    settings = serializers.DictField(source="values")
    model = serializers.SerializerMethodField()
    best = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = [
            *("id", "name", "comment", "project", "user", "dataset", "dataset_version"),
            *("preset", "status", "error", "created"),
            *("seconds", "model", "best", "compared_with", "comparisons", "settings"),
            "stopped",
        ]

    def get_model(self, run: Run) -> int | None:
        return run.model.pk if run.done else None

    def get_best(self, run: Run) -> dict[str, Any] | None:
        return exported_model(run)


class RunDetailSerializer(RunSerializer):
    spread = serializers.SerializerMethodField()
    notes = serializers.SerializerMethodField()
    standing = serializers.SerializerMethodField()

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "spread", "notes", "standing"]

    def get_notes(self, run: Run) -> list[str]:
        return run_notes(run)

    def get_spread(self, run: Run) -> dict[str, Any]:
        return run_spreads([run]).get(run.pk, {})

    def get_standing(self, run: Run) -> dict[str, Any]:
        return standing(run, trial_nodes(run) if run.active and not run.settings.minutes else [])


class ChangesSerializer(StrictSerializer):
    """Values are checked by the engine, which words a refusal alike for every interface."""

    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    dataset_version = serializers.IntegerField(
        min_value=1, default=None, help_text="By default the newest; for a clone, the original's."
    )
    minutes = serializers.FloatField(required=False, allow_null=True)
    trials = serializers.IntegerField(required=False, allow_null=True)
    image_size = serializers.JSONField(required=False, allow_null=True, help_text='64 or "77x104"')
    seed = serializers.IntegerField(required=False, allow_null=True)
    settings = serializers.DictField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        attrs = super().validate(attrs)
        named = {key: attrs.get(key) for key in ("minutes", "trials", "image_size", "seed")}
        given = {key: value for key, value in named.items() if value is not None}
        return attrs | {"overrides": attrs.get("settings", {}) | given}


class NewRunSerializer(ChangesSerializer):
    dataset = OwnedField(queryset=Dataset.objects.all())
    preset = serializers.ChoiceField(list(PRESETS), default="auto")


class SettingsSerializer(StrictSerializer):
    settings = serializers.DictField(default=dict, help_text="Such as `baselines`.")


class EstimateSerializer(serializers.Serializer):
    seconds = serializers.FloatField()


class PreviewSerializer(serializers.Serializer):
    caption = serializers.CharField()
    image = serializers.CharField(help_text="A PNG, as a data URL.")


class TrialSerializer(serializers.Serializer):
    """The fields describe `Trial.record` of the engine, which `result.json` is also made of."""

    number = serializers.IntegerField()
    status = serializers.ChoiceField(Status.choices)
    error = serializers.CharField()
    stage = serializers.CharField()
    repeat = serializers.IntegerField()
    generation = serializers.IntegerField()
    parent = serializers.IntegerField(allow_null=True)  # type: ignore[assignment]
    changes = serializers.ListField(child=serializers.CharField())
    parameters = serializers.IntegerField(allow_null=True)
    multiply_adds = serializers.IntegerField(allow_null=True)
    initial_loss = serializers.FloatField(allow_null=True)
    val_loss = serializers.FloatField(allow_null=True)
    val_accuracy = serializers.FloatField(allow_null=True)
    val_balanced_accuracy = serializers.FloatField(allow_null=True)
    val_auc = serializers.FloatField(allow_null=True)
    val_kappa = serializers.FloatField(required=False)
    val_mae = serializers.FloatField(required=False)
    val_r2 = serializers.FloatField(required=False)
    fold = serializers.IntegerField(allow_null=True, help_text="From 0. Null: the served model's.")
    epochs = serializers.IntegerField(allow_null=True)
    kept_epoch = serializers.IntegerField(allow_null=True)
    train_images = serializers.IntegerField(allow_null=True)
    epoch_images = serializers.IntegerField(allow_null=True)
    in_close_up = serializers.FloatField(allow_null=True)
    val_patients = serializers.IntegerField(allow_null=True)
    flips = serializers.CharField(allow_null=True)
    hardware = serializers.CharField(allow_null=True)
    train_seconds = serializers.FloatField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)

    def to_representation(self, instance: Trial) -> dict[str, Any]:
        return instance.as_value().record()


class EpochSerializer(serializers.ModelSerializer):
    class Meta:
        model = Epoch
        fields = ["number", "train_loss", "val_loss", "val_accuracy", "val_auc"]


class TrialDetailSerializer(TrialSerializer):
    architecture = serializers.DictField()
    curve = EpochSerializer(many=True)
    drawings = serializers.ListField(child=serializers.DictField(), help_text="`title` and `svg`.")

    def to_representation(self, instance: Trial) -> dict[str, Any]:
        return super().to_representation(instance) | {
            "architecture": instance.spec["architecture"],
            "drawings": trial_drawings(instance),
            "curve": EpochSerializer(instance.epochs.all(), many=True).data,
        }


class DescriptionSerializer(StrictSerializer):
    name = serializers.CharField(max_length=200, required=False)
    comment = serializers.CharField(max_length=5000, required=False, allow_blank=True)


class TreeSerializer(serializers.Serializer):
    open = serializers.ListField(
        child=serializers.IntegerField(), default=list, help_text="Trials whose children to show."
    )
    whole = serializers.BooleanField(default=False, help_text="Show every trial of a large run.")


class ChosenRunsSerializer(serializers.Serializer):
    run = serializers.ListField(child=serializers.IntegerField(min_value=1, max_value=2**31 - 1))


class ChangeSerializer(serializers.Serializer):
    change = serializers.CharField()
    tried = serializers.IntegerField()
    helped = serializers.IntegerField()
    measure = serializers.CharField()
    mean_difference = serializers.FloatField()


class SizeSerializer(serializers.Serializer):
    title = serializers.CharField()
    parameters = serializers.IntegerField(allow_null=True)
    multiply_adds = serializers.IntegerField(allow_null=True)
    ratio = serializers.FloatField(allow_null=True)
    val_auc = serializers.FloatField(allow_null=True)
    val_accuracy = serializers.FloatField(allow_null=True)
    networks = serializers.IntegerField(help_text="Of an ensemble, the sizes are their sum.")
    run = serializers.IntegerField(source="run_id", allow_null=True, help_text="Of a baseline.")
