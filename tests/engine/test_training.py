import numpy as np
import pytest
import torch

from nas_engine.config import Augmentation
from nas_engine.networks.building import load_network
from nas_engine.presets import resolve
from nas_engine.search.planning import plan
from nas_engine.search.trials import Training, Trial
from nas_engine.spaces.values import Shape
from nas_engine.training import loop
from nas_engine.training.augmentation import random_transforms, transform
from nas_engine.training.batches import Batches, choose_rows
from nas_engine.training.data import load_training_data
from nas_engine.training.device import Device, open_device
from nas_engine.training.monitor import Monitor, TrialFailed
from nas_engine.training.optimisers import learning_rate
from nas_engine.training.trial import run_trial
from tests.support import PROBLEM, TINY

CPU = torch.device("cpu")
STILL = {"rotation": 0, "shift": 0, "zoom": 0, "flips": "none"}


class Recorder(Monitor):
    def __init__(self, interrupt_after=None):
        self.epochs, self.interrupt_after = [], interrupt_after

    def wrap_up(self):
        if len(self.epochs) == self.interrupt_after:
            raise KeyboardInterrupt
        return False

    def epoch_done(self, epoch):
        self.epochs.append(epoch)


def first_trial(workspace, monitor=None, device=None, **overrides):
    settings = resolve("auto", TINY | {"trials": 5} | overrides)
    spec = plan(settings, PROBLEM, [], 0)[0]
    outcome = run_trial(spec, settings, workspace, device or open_device(), monitor or Monitor(), 0)
    return settings, Trial(spec, "done", outcome)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_training_learns(workspace, precision):
    _, trial = first_trial(workspace, device=Device(CPU, precision), start_epochs=12)
    assert trial.result.train_images == 12 * 112
    assert trial.result.val.loss < trial.result.initial_loss


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_holds_the_data_and_learns(workspace):
    device = open_device("cuda")
    _, trial = first_trial(workspace, device=device, start_epochs=12)
    assert load_training_data(workspace.store, device.where).train.pixels.is_cuda
    assert trial.result.val.loss < trial.result.initial_loss


def test_offspring_begin_at_their_parents_loss(workspace):
    settings, parent = first_trial(workspace, start_epochs=8, morphism_noise=0)
    offspring = plan(settings, PROBLEM, [parent], 0)
    assert len(offspring) == 4
    for spec in offspring:
        outcome = run_trial(spec, settings, workspace, open_device(), Monitor(), 0)
        assert outcome.initial_loss == pytest.approx(parent.result.val.loss, abs=1e-3)


@pytest.mark.parametrize(
    "overrides", [{"optimiser": "sgd"}, {"model": "start", "final_epochs": 5}], ids=["sgd", "adamw"]
)
def test_a_resumed_training_ends_where_an_undisturbed_one_does(workspace, monkeypatch, overrides):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    overrides = {"start_epochs": 5, **overrides}
    whole, resumed = Recorder(), Recorder()
    first_trial(workspace, whole, **overrides)
    expected = load_network(workspace.weights(0)).state_dict()
    with pytest.raises(KeyboardInterrupt):
        first_trial(workspace, Recorder(interrupt_after=2), **overrides)
    first_trial(workspace, resumed, **overrides)
    assert resumed.epochs == whole.epochs[2:]
    torch.testing.assert_close(load_network(workspace.weights(0)).state_dict(), expected)
    assert not workspace.checkpoint(0).exists()


def test_final_training_keeps_its_best_epoch(workspace):
    monitor = Recorder()
    options = {"model": "start", "final_epochs": 8, "schedule": "constant", "final_rate": 0.1}
    _, trial = first_trial(workspace, monitor, **options)
    best = min(monitor.epochs, key=lambda epoch: epoch.val.loss)
    assert (trial.result.kept_epoch, trial.result.val) == (best.number, best.val)


def test_divergence_is_a_failure_with_its_reason(workspace):
    wild = {"optimiser": "sgd", "start_rate": 10, "weight_decay": 1, "start_epochs": 30}
    with pytest.raises(TrialFailed, match="diverged"):
        first_trial(workspace, **wild)


def test_running_out_of_memory_is_a_failure_with_its_reason(workspace, monkeypatch):
    monkeypatch.setattr(loop.Loop, "_step", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(TrialFailed, match="out of memory"):
        first_trial(workspace)


def test_training_and_serving_normalise_alike(store):
    from nas_engine.data.store import Store

    data, prepared = load_training_data(store, CPU), Store(store)
    served = prepared.recipe.normalise(prepared.split("val").images)
    torch.testing.assert_close(data.normalised(data.val.pixels), torch.from_numpy(served))


def test_a_retraining_split_is_new_and_keeps_patients_apart(store):
    data = load_training_data(store, CPU)
    dealt = data.resplit(seed=3)
    assert len(dealt.train) + len(dealt.val) == len(data.train) + len(data.val)
    assert not set(dealt.train.groups) & set(dealt.val.groups)
    assert set(dealt.val.groups) != set(data.val.groups)


def test_a_share_of_each_class_is_taken_and_rare_ones_are_repeated():
    labels, rng = np.repeat([0, 1], [90, 12]), np.random.default_rng(0)
    assert np.bincount(labels[choose_rows(labels, 1 / 3, False, rng)]).tolist() == [30, 4]
    upsampled = choose_rows(labels, 1 / 3, True, rng)
    assert np.bincount(labels[upsampled]).tolist() == [30, 30] and len(set(upsampled)) == 34


@pytest.mark.parametrize(("copies", "distinct"), [(None, 3 * 112), (2, 2 * 112)])
def test_augmentation_is_new_each_epoch_or_made_once(store, copies, distinct):
    settings = resolve("auto", TINY | {"copies": copies})
    batches = Batches(load_training_data(store, CPU), settings, fraction=1, seed=0)
    images = torch.cat([images for epoch in range(3) for images, _ in batches.epoch(epoch)])
    assert len(images.flatten(1).unique(dim=0)) == distinct


def augmented(image, **settings):
    shape, rng = Shape(*image.shape), np.random.default_rng(0)
    transforms = random_transforms(50, shape, Augmentation(**STILL | settings), rng)
    return transform(image.expand(50, *shape), torch.from_numpy(transforms))


def test_rotation_keeps_a_circle_round_in_a_wide_image():
    rows, columns = torch.meshgrid(torch.arange(31) - 15, torch.arange(61) - 30, indexing="ij")
    blob = torch.exp(-(rows**2 + columns**2) / 50)[None]
    assert (augmented(blob, rotation=180) - blob).abs().max() < 0.03


def test_a_shift_in_pixels_is_the_same_along_both_sides():
    dot = torch.zeros(1, 41, 81)
    dot[0, 20, 40] = 1
    places = augmented(dot, shift_pixels=10).flatten(1).argmax(1)
    assert {(places // 81 - 20).abs().max().item(), (places % 81 - 40).abs().max().item()} <= {
        9,
        10,
    }


@pytest.mark.parametrize(("channels", "versions"), [(1, 1), (3, 4)])
def test_only_colour_pictures_are_flipped_by_default(channels, versions):
    image = torch.arange(channels * 64.0).view(channels, 8, 8)
    assert len(augmented(image, flips="auto").round().unique(dim=0)) == versions


def test_warm_restarts_return_to_the_full_rate():
    training = Training(epochs=60, seconds=None, rate=0.01, restart=10)
    rates = [learning_rate("cosine", training, epoch / 60) for epoch in (0, 5, 9.999, 10.001, 60)]
    assert rates == pytest.approx([0.01, 0.005, 0, 0.01, 0], abs=1e-6)
