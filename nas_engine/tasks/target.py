"""What is stored of a task. It loads without NumPy, as options and manifests must."""

from typing import Literal

from nas_engine.core.values import Value

TaskName = Literal["classes", "multi-label", "ordinal", "regression"]


class Target(Value):
    """It goes with the names of the outputs."""

    task: TaskName = "classes"
    # Of a regression's training labels. A network gives its number in these units.
    centre: float = 0
    spread: float = 1
