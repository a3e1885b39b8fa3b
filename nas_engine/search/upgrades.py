"""From the settings and outcomes that earlier releases stored to today's.

The database holds them without a version, so each step fills in only what is missing.
"""

from nas_engine.core.versions import Stored

# What was done before each of these settings existed.
_BEFORE = {
    **{"start_convolutions": 1, "start_stride": 1, "average_flips": False},  # 0.1.0
    **{"pretrained_scaling": False, "pretrained": False, "brightness": 0, "tint": 0},  # 0.2.0
    **{"score_slices": True, "balance": 0, "whole_scans": False},  # 0.2.0
}


def settings_from_earlier(values: Stored) -> Stored:
    return _BEFORE | values


def outcome_from_earlier(outcome: Stored) -> Stored:
    """0.1.0 did not record an epoch's images, and counted every epoch as whole."""
    return {"epoch_images": outcome["train_images"] // outcome["epochs"]} | outcome


def run_with_todays_settings(stored: Stored) -> Stored:
    return stored | {"settings": settings_from_earlier(stored["settings"])}
