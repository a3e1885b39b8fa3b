"""Each task's metrics with their intervals. Findings and grades build on those of two classes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from nas_engine.tasks.decision import FindingDecisions, GradeCuts, Rule
from nas_engine.tasks.findings import Findings
from nas_engine.tasks.grades import Grades
from nas_engine.tasks.intervals import Estimate, Metrics, bounded, positive, symmetric
from nas_engine.tasks.levels import ClassResults, Curve, Level, Measurer, Measuring
from nas_engine.tasks.metrics import quadratic_kappa
from nas_engine.tasks.predictions import Predictions
from nas_engine.tasks.resampling import Resamples, over_classes
from nas_engine.tasks.target import TaskName
from nas_engine.tasks.task import Task

MOST_POINTS = 1000
WITHIN_95_PERCENT = 1.96  # standard deviations


class Questions:
    """Several questions of yes or no about the same patients, and the means over them."""

    def __init__(self, each: list[Measurer]) -> None:
        self.each = each
        self.ranked = [question for question in each if question.ranked]

    @cached_property
    def resampled_auc(self) -> np.ndarray:
        return over_classes(np.array([each.resampled_headline for each in self.ranked]))

    def auc(self) -> Estimate | None:
        return self._mean(self.resampled_auc) if self.ranked else None

    def balanced_accuracy(self) -> Estimate | None:
        rates = [each.rates["balanced_accuracy"] for each in self.ranked]
        return self._mean(over_classes(np.array(rates))) if rates else None

    def details(self) -> dict[str, Any]:
        return {
            "classes": list(map(_yes_row, self.each)),
            "roc": [curve for each in self.each for curve in each.roc()],
            "calibration": {k: v for each in self.each for k, v in each.calibration().items()},
        }

    def _mean(self, resampled: np.ndarray) -> Estimate | None:
        return bounded(resampled[0], resampled, max(each.typical_class for each in self.ranked))


def _yes_row(question: Measurer) -> ClassResults:
    row = question.of_class(1)
    return row.model_copy(update={"metrics": {"auc": question.ranking()["auc"]} | row.metrics})


class FindingsMeasurer:
    def __init__(self, task: Findings, rows: Predictions, decision: FindingDecisions) -> None:
        self.rows, resamples = rows, Resamples(rows)
        self.questions = Questions(
            [
                Measurer(known, ["", name], decision.findings[at], resamples)
                for at, name in enumerate(task.names)
                if len(known := task.one(rows, at))
            ]
        )

    def level(self) -> Level:
        return Level(count=len(self.rows), metrics=self.headline(), **self.questions.details())

    def headline(self) -> Metrics:
        questions = self.questions
        return {"auc": questions.auc(), "balanced_accuracy": questions.balanced_accuracy()}

    in_brief = headline

    @property
    def resampled_headline(self) -> np.ndarray:
        return self.questions.resampled_auc


class GradesMeasurer:
    def __init__(self, task: Grades, rows: Predictions, decision: GradeCuts) -> None:
        self.rows, self.answers = rows, task.answers(rows, decision)
        self.exact = Measurer(rows, task.names, None, answers=self.answers)
        self.questions = Questions(
            [
                Measurer(
                    task.at_least(rows, grade),
                    ["", f"at least {name}"],
                    None,
                    self.exact.resamples,
                    (self.answers >= grade).astype(int),
                )
                for grade, name in enumerate(task.names[1:], 1)
            ]
        )

    def level(self) -> Level:
        rates = self.exact.deciding()
        return Level(
            count=len(self.rows),
            metrics=self.headline() | {n: rates[n] for n in ("accuracy", "balanced_accuracy")},
            confusion=self.exact.confusion(),
            **self.questions.details(),
        )

    def headline(self) -> Metrics:
        kappas = self.resampled_headline
        kappa = bounded(kappas[0], kappas, self.rows.patient_count, low=-1)
        return {"kappa": kappa, "auc": self.questions.auc()}

    in_brief = headline

    @cached_property
    def resampled_headline(self) -> np.ndarray:
        return quadratic_kappa(self.rows.labels, self.answers, self.exact.resamples.mean)


class RegressionMeasurer:
    def __init__(self, task: Task[Any], rows: Predictions, decision: None) -> None:
        self.name, self.rows, self.mean = task.names[0], rows, Resamples(rows).mean
        self.errors, self.patients = rows.probabilities[:, 0] - rows.labels, rows.patient_count

    def level(self) -> Level:
        shown = slice(None, None, -(-len(self.rows) // MOST_POINTS))
        middles = self.rows.labels + self.errors / 2
        rmse = np.sqrt(self.mean(self.errors**2))
        reach = WITHIN_95_PERCENT * self.errors.std(ddof=min(len(self.rows) - 1, 1))
        return Level(
            count=len(self.rows),
            metrics=self.in_brief() | {"rmse": positive(rmse[0], rmse, self.patients)},
            differences=Curve(
                name=self.name, x=middles[shown].tolist(), y=self.errors[shown].tolist()
            ),
            limits_of_agreement=(self.errors.mean() - reach, self.errors.mean() + reach),
        )

    def headline(self) -> Metrics:
        errors = self.resampled_headline
        return {"mae": positive(errors[0], errors, self.patients), "r2": self._r2()}

    def in_brief(self) -> Metrics:
        bias = self.mean(self.errors)
        return self.headline() | {"bias": symmetric(bias[0], bias, self.patients)}

    @cached_property
    def resampled_headline(self) -> np.ndarray:
        return self.mean(np.abs(self.errors))

    @np.errstate(invalid="ignore", divide="ignore")
    def _r2(self) -> Estimate | None:
        """From the share of the variance that is left, which is positive and has a long tail."""
        if np.ptp(self.rows.labels) == 0:
            return None
        centred = self.rows.labels - self.rows.labels.mean()
        variance = self.mean(centred**2) - self.mean(centred) ** 2
        shares = self.mean(self.errors**2) / np.where(variance > 1e-6 * variance[0], variance, 0)
        left = positive(shares[0], shares, self.patients)
        return Estimate(value=1 - left.value, low=1 - left.high, high=1 - left.low)


MEASURERS: dict[TaskName, Callable[[Any, Predictions, Any], Measuring]] = {
    "classes": lambda task, rows, decision: Measurer(rows, task.names, decision),
    "multi-label": FindingsMeasurer,
    "ordinal": GradesMeasurer,
    "regression": RegressionMeasurer,
}


def measurer_for(task: Task[Any], rows: Predictions, decision: Rule | None) -> Measuring:
    return MEASURERS[task.target.task](task, rows, decision)
