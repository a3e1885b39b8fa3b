from typing import Any

from rest_framework import serializers

from nas_engine.evidence.thresholds import late_change
from nas_engine.evidence.withdrawals import LONGEST_REASON, withdrawal_of
from nas_engine.spaces.baselines import reference_sizes
from nas_engine.tasks.decision import Decision
from webapp.accounts.owned import OwnedField
from webapp.common.api import StrictSerializer
from webapp.datasets.models import Dataset
from webapp.results import evidence
from webapp.results.models import Evaluation, TrainedModel


class TrainedModelSerializer(serializers.ModelSerializer):
    name = serializers.SerializerMethodField()
    classes = serializers.ListField(child=serializers.CharField())
    trial = serializers.IntegerField(source="summary.trial")
    members = serializers.ListField(source="summary.members", child=serializers.IntegerField())
    parameters = serializers.IntegerField(source="summary.parameters")
    multiply_adds = serializers.IntegerField(source="summary.multiply_adds")
    val_loss = serializers.FloatField(source="summary.val_loss")
    val_accuracy = serializers.FloatField(source="summary.val_accuracy", allow_null=True)
    val_balanced_accuracy = serializers.FloatField(
        source="summary.val_balanced_accuracy", allow_null=True
    )
    val_auc = serializers.FloatField(source="summary.val_auc", allow_null=True)
    val_kappa = serializers.FloatField(source="summary.val_kappa", required=False)
    val_mae = serializers.FloatField(source="summary.val_mae", required=False)
    task = serializers.CharField(source="run.problem.task")
    reference_sizes = serializers.SerializerMethodField()

    class Meta:
        model = TrainedModel
        fields = [
            *("id", "name", "run", "status", "created", "classes", "trial", "members"),
            *("parameters", "multiply_adds", "reference_sizes"),
            *("val_loss", "val_accuracy", "val_balanced_accuracy", "val_auc"),
            *("val_kappa", "val_mae", "task"),
        ]

    def get_name(self, model: TrainedModel) -> str:
        return model.run.name_for(self.context["request"].user)

    def get_reference_sizes(self, model: TrainedModel) -> dict[str, Any]:
        problem = model.run.problem
        return reference_sizes(problem.input, problem.classes, model.run.settings)


class ModelDetailSerializer(TrainedModelSerializer):
    decision = serializers.SerializerMethodField()

    class Meta(TrainedModelSerializer.Meta):
        fields = [*TrainedModelSerializer.Meta.fields, "decision"]

    def get_decision(self, model: TrainedModel) -> dict[str, Any]:
        card = model.card()
        chosen = card.decision.model_dump() if card.decision else {}
        if isinstance(card.decision, Decision):
            chosen["positive"] = card.classes[card.decision.positive]
        is_late = late_change(evidence.study_of(model)) is not None
        return {"rule": card.rule, **chosen, "chosen_after_test": is_late}


class EvaluationSerializer(serializers.ModelSerializer):
    split = serializers.ChoiceField(["val", "test", "cv", "external"])
    dataset = serializers.IntegerField(source="version.dataset_id", allow_null=True)
    class_map = serializers.DictField(child=serializers.CharField(allow_blank=True))
    user = serializers.CharField(allow_null=True)
    withdrawn = serializers.SerializerMethodField()

    class Meta:
        model = Evaluation
        fields = [
            *("id", "model", "split", "dataset", "class_map", "user"),
            *("created", "status", "error", "progress", "withdrawn"),
        ]

    def get_withdrawn(self, evaluation: Evaluation) -> dict[str, Any] | None:
        if not (evaluation.done and evaluation.version):
            return None
        withdrawal = withdrawal_of(evidence.study_of(evaluation.model), evaluation.name)
        return withdrawal.model_dump(mode="json") if withdrawal else None


class EvaluationDetailSerializer(EvaluationSerializer):
    results = serializers.SerializerMethodField()

    class Meta(EvaluationSerializer.Meta):
        fields = [*EvaluationSerializer.Meta.fields, "results"]

    def get_results(self, evaluation: Evaluation) -> dict[str, Any] | None:
        return evidence.results_of(evaluation).model_dump(mode="json") if evaluation.done else None


class NewEvaluationSerializer(StrictSerializer):
    dataset = OwnedField(
        queryset=Dataset.objects.all(),
        required=False,
        allow_null=True,
        help_text="Another dataset. Without it, the model's test split is scored.",
    )
    class_map = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="From that dataset's classes to the model's, or to \"\" to leave one out.",
    )


class ThresholdSerializer(StrictSerializer):
    sensitivity = serializers.FloatField(
        default=None,
        allow_null=True,
        help_text="As 0.95. Null: the class's share of the validation scans, or with no class, "
        "the default rule.",
    )
    specificity = serializers.FloatField(default=None, allow_null=True, help_text="In its place.")
    label = serializers.CharField(default=None, allow_null=True, help_text="The class to find.")  # type: ignore[assignment]

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if not self.initial_data:
            raise serializers.ValidationError("Give a sensitivity, a specificity or a label.")
        return super().validate(given)


class WithdrawalSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=LONGEST_REASON, help_text="The report gives it.")


class ReportSerializer(serializers.Serializer):
    images = serializers.BooleanField(default=False, help_text="Show the worst errors' scans.")


class PictureSerializer(serializers.Serializer):
    heat_map = serializers.BooleanField(default=False)
