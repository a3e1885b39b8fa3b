"""The tasks, by name."""

from collections.abc import Sequence
from typing import Any

from nas_engine.tasks.classes import Classes
from nas_engine.tasks.findings import Findings
from nas_engine.tasks.grades import Grades
from nas_engine.tasks.regression import Regression
from nas_engine.tasks.target import Target, TaskName
from nas_engine.tasks.task import Task

TASKS: dict[TaskName, type[Task[Any]]] = {
    "classes": Classes,
    "multi-label": Findings,
    "ordinal": Grades,
    "regression": Regression,
}


def task_for(names: Sequence[str], target: Target | None = None) -> Task[Any]:
    target = target or Target()
    return TASKS[target.task](list(names), target)


def quoted_scores(task: TaskName) -> tuple[str, str]:
    """The two that tables of trials and models show."""
    return ("auc", "accuracy") if task == "classes" else TASKS[task].headline
