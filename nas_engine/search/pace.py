"""How long a full training and the export will take, at the pace that trials have shown."""

from nas_engine.search.problem import Space
from nas_engine.search.stages import BRIEF
from nas_engine.search.starts import fine_tuning_epochs
from nas_engine.search.trials import Trial
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.values import VIEWS

# As a multiple of a fine-tuning's.
SCRATCH_EPOCHS = 4
# Of the time of a training step.
FORWARD_SHARE, HURRIED_COST = 1 / 3, 0.6


def full_epochs(settings: Settings, like: Trial, net: Architecture) -> int:
    images = round(like.result.epoch_images / like.spec.training.fraction)
    epochs = fine_tuning_epochs(images, settings) * (1 if net.published_weights else SCRATCH_EPOCHS)
    return min(epochs, settings.final_epochs or epochs)


def full_seconds(settings: Settings, like: Trial, net: Architecture | None = None) -> float:
    """For a full training of `net`, or else of that trial's own network."""
    done, net = like.result, net or like.spec.architecture
    training = done.train_seconds / done.train_images * done.epoch_images
    validating = (done.seconds - done.train_seconds) / (done.epochs + 1)
    epoch = training / like.spec.training.fraction * net.final_cost + validating * net.cost
    return epoch * full_epochs(settings, like, net) / like.spec.architecture.cost


def least_seconds(settings: Settings, like: Trial, net: Architecture | None = None) -> float:
    """For a brief training, begun on small images where the network can be."""
    net = net or like.spec.architecture
    return BRIEF * full_seconds(settings, like, net) * (HURRIED_COST if net.hurried_sides else 1)


def final_seconds(space: Space, team: list[Trial], left: float) -> list[float]:
    """Equal shares of the time that export leaves. What one does not need goes to the others."""
    needs = [full_seconds(space.settings, trial) for trial in team]
    left = max(left - export_seconds(space, team), 0.01)
    if sum(needs) <= left:
        return [left * need / sum(needs) for need in needs]
    rising = sorted(needs)
    most = max((left - sum(rising[:at])) / (len(needs) - at) for at in range(len(needs)))
    return [min(need, most) for need in needs]


def export_seconds(space: Space, team: list[Trial]) -> float:
    """Calibration runs each network over every flip of the whole validation split."""
    an_image = sum(
        len(VIEWS[t.result.flips or t.spec.flips(space.settings)])
        * t.result.train_seconds
        / t.result.train_images
        for t in team
    )
    return FORWARD_SHARE * an_image * space.problem.val_images
