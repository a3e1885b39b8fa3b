"""The part that a trial plays in its run."""

from dataclasses import dataclass
from math import inf
from typing import Literal

# Of a full fine-tuning. It is what a candidate gets, and the least that a finalist should.
BRIEF = 0.25


@dataclass(frozen=True)
class Stage:
    title: str
    activity: str
    # Candidates keep their last weights, so that all are compared after the same training. So does
    # a finalist whose one cycle ran to its end, since a better epoch before it is mostly luck.
    keeps: Literal["last", "best", "last if annealed"]
    is_candidate: bool = False  # it competes to be a finalist, on the search's share of the data
    is_root: bool = False  # others descend from it
    tries_flips: bool = False  # it finds out which flips the labels allow
    challenges_parent: bool = False  # it wins only by a margin, so it may win from any rank
    is_finalist: bool = False  # it may be served
    has_own_split: bool = False  # so its scores cannot be compared with the others'
    # The share of its training after which a pretrained start's early blocks stop learning.
    settles_at: float = inf


STAGES = {
    "start": Stage(
        "starting network",
        "Training the starting network",
        "last",
        is_candidate=True,
        is_root=True,
        tries_flips=True,
    ),
    "root": Stage("pretrained start", "Racing the starts", "last", is_candidate=True, is_root=True),
    "view": Stage("other start", "Racing the starts", "last", is_candidate=True, is_root=True),
    "variant": Stage("variant", "Searching", "last", is_candidate=True, challenges_parent=True),
    "search": Stage("unchanged", "Searching", "last", is_candidate=True),
    "final": Stage(
        "final training", "Final training", "last if annealed", is_finalist=True, settles_at=0
    ),
    "fixed": Stage("fixed network", "Training", "best", is_finalist=True, settles_at=BRIEF),
    "retrain": Stage(
        "on another split",
        "Retraining on another split",
        "best",
        has_own_split=True,
        settles_at=BRIEF,
    ),
}
