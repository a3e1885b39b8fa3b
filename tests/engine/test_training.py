import json
from functools import partial
from itertools import count

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import nas_engine
from nas_engine.data.importing.dataset import read_dataset
from nas_engine.data.preparing.store import Store, prepare
from nas_engine.networks.building import load_network, read_metadata, save_tensors
from nas_engine.search.planning import plan
from nas_engine.search.trials import Training, Trial
from nas_engine.search.workspace import Workspace
from nas_engine.serving.classifier import load_classifier
from nas_engine.settings.config import Augmentation
from nas_engine.settings.presets import resolve
from nas_engine.spaces.values import Shape
from nas_engine.training import loop
from nas_engine.training.augmentation import random_transforms, transformed
from nas_engine.training.batches import Batches, choose_rows
from nas_engine.training.data import load_training_data
from nas_engine.training.device import Device, open_device
from nas_engine.training.monitor import Monitor, TrialFailed
from nas_engine.training.muon import orthogonalised
from nas_engine.training.optimisers import learning_rate, make_optimiser
from nas_engine.training.trial import run_trial
from tests.data.samples import noise, picture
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


def shaped(channels, side):
    return PROBLEM.model_copy(update={"input": Shape(channels, side, side)})


def first_trial(workspace, monitor=None, device=None, problem=PROBLEM, **overrides):
    settings = resolve("auto", TINY | {"trials": 5} | overrides)
    spec = plan(settings, problem, [], 0)[0]
    outcome = run_trial(spec, settings, workspace, device or open_device(), monitor or Monitor(), 0)
    return settings, Trial(spec, "done", outcome)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_training_learns(workspace, precision):
    _, trial = first_trial(workspace, device=Device(CPU, precision), start_epochs=12)
    assert trial.result.train_images == 12 * 112
    assert trial.result.val.loss < trial.result.initial_loss


def test_offspring_begin_at_their_parents_loss(workspace):
    exact = Device(CPU, torch.float32)
    settings, parent = first_trial(workspace, device=exact, start_epochs=8, morphism_noise=0)
    offspring = plan(settings, PROBLEM, [parent], 0)
    assert len(offspring) == 4
    for spec in offspring:
        outcome = run_trial(spec, settings, workspace, exact, Monitor(), 0)
        assert outcome.initial_loss == pytest.approx(parent.result.val.loss, abs=1e-3)


@pytest.mark.parametrize(
    "overrides", [{"optimiser": "sgd"}, {"model": "start", "final_epochs": 5}], ids=["sgd", "muon"]
)
def test_a_resumed_training_ends_where_an_undisturbed_one_does(workspace, overrides):
    overrides = {"start_epochs": 5, **overrides}
    whole, resumed = Recorder(), Recorder()
    first_trial(workspace, whole, **overrides)
    expected = load_network(workspace.weights(0)).state_dict()
    with pytest.raises(KeyboardInterrupt):
        first_trial(workspace, Recorder(interrupt_after=2), **overrides)
    first_trial(workspace, resumed, **overrides)
    assert resumed.epochs == whole.epochs[2:]
    torch.testing.assert_close(load_network(workspace.weights(0)).state_dict(), expected)


@pytest.mark.parametrize(("schedule", "skips"), [("one-cycle", True), ("constant", False)])
def test_a_cycle_that_is_short_of_time_validates_less_often(
    workspace, monkeypatch, schedule, skips
):
    ticks, recorder = count(), Recorder()
    for module in ("loop", "trial"):  # each look at the clock takes a fifth of a second
        monkeypatch.setattr(f"nas_engine.training.{module}.monotonic", lambda: next(ticks) / 5)
    monkeypatch.setattr(loop, "HURRIED_VALIDATION", 0.01)
    given = {"trials": None, "minutes": 1, "model": "start", "final_epochs": None}
    _, trial = first_trial(workspace, recorder, schedule=schedule, **given)
    numbers = [epoch.number for epoch in recorder.epochs]
    assert numbers[-1] == trial.result.epochs > 3
    assert (len(numbers) < numbers[-1]) == skips


def test_sgd_starts_from_no_momentum_though_its_first_step_is_skipped(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, 1e9))
    layer = torch.nn.Linear(4, 1, bias=False)
    settings = resolve("auto", {"optimiser": "sgd", "weight_decay": 0})
    optimiser, scaler = make_optimiser(layer, settings, torch.float16, 1), torch.GradScaler("cpu")
    expected = layer.weight.detach() - optimiser.defaults["lr"]
    for value in (torch.inf, 1.0):
        optimiser.zero_grad()
        scaler.scale(layer(torch.full((4,), value)).sum()).backward()
        scaler.step(optimiser)
        scaler.update()
    torch.testing.assert_close(layer.weight.detach(), expected)


def test_float16_resumes_with_the_loss_scale_that_it_had_found(workspace, monkeypatch):
    scales, step = [], loop.Loop._step

    def watched(self, *given):
        scales.append(self.state.scaler.get_scale())
        return step(self, *given)

    monkeypatch.setattr(loop.Loop, "_step", watched)
    # So high that the first steps overflow, and it has to come down.
    monkeypatch.setattr(torch, "GradScaler", partial(torch.GradScaler, init_scale=2.0**20))
    options = {"device": Device(CPU, torch.float16), "optimiser": "sgd", "start_epochs": 3}
    first_trial(workspace, **options)
    undisturbed, scales[:] = scales.copy(), []
    with pytest.raises(KeyboardInterrupt):
        first_trial(workspace, Recorder(interrupt_after=2), **options)
    scales.clear()
    first_trial(workspace, **options)
    assert scales == undisturbed[-len(scales) :] and scales[0] < undisturbed[0]


def test_a_checkpoint_without_a_loss_scale_goes_on_in_float16(workspace):
    with pytest.raises(KeyboardInterrupt):
        first_trial(workspace, Recorder(interrupt_after=1))
    file, resumed = workspace.checkpoint(0), Recorder()
    save_tensors(load_file(file), file, tally=read_metadata(file)["tally"])
    first_trial(workspace, resumed, device=Device(CPU, torch.float16))
    assert [epoch.number for epoch in resumed.epochs] == [2]


def test_final_training_keeps_its_best_epoch(workspace):
    monitor = Recorder()
    options = {
        "model": "start",
        "final_epochs": 8,
        "schedule": "constant",
        "final_rate": 0.1,
        "select_by": "loss",
    }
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
    data, prepared = load_training_data(store, CPU), Store(store)
    served = prepared.recipe.normalise(prepared.split("val").images)
    torch.testing.assert_close(data.normalised(data.pixels[data.val]), torch.from_numpy(served))


def test_a_retraining_split_is_new_and_keeps_patients_apart(store):
    data = load_training_data(store, CPU)
    dealt = data.resplit(seed=3)
    assert len(dealt.train) + len(dealt.val) == len(data.train) + len(data.val)
    assert not set(data.known.groups[dealt.train]) & set(data.known.groups[dealt.val])
    assert set(data.known.groups[dealt.val]) != set(data.known.groups[data.val])
    assert sorted([*dealt.train, *dealt.val]) == sorted([*data.train, *data.val])
    assert dealt.pixels is data.pixels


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
    transforms = random_transforms(50, shape[1:], Augmentation(**STILL | settings), rng)
    pixels, rows = image.permute(1, 2, 0)[None].contiguous(), torch.zeros(50, dtype=torch.long)
    return transformed(pixels, rows, torch.from_numpy(transforms)).permute(0, 3, 1, 2)


def test_rotation_keeps_a_circle_round_in_a_wide_image():
    rows, columns = torch.meshgrid(torch.arange(31) - 15, torch.arange(61) - 30, indexing="ij")
    radius = torch.hypot(rows.float(), columns.float())[None]
    # The nearest pixel is at most half a diagonal away.
    assert (augmented(radius, rotation=180) - radius)[..., radius[0] < 15].abs().max() < 0.71


def test_a_shift_in_pixels_is_the_same_along_both_sides():
    dot = torch.zeros(1, 41, 81)
    dot[0, 20, 40] = 1
    places = augmented(dot, shift_pixels=10).flatten(1).argmax(1)
    assert {(places // 81 - 20).abs().max().item(), (places % 81 - 40).abs().max().item()} <= {
        9,
        10,
    }


@pytest.mark.parametrize(("flips", "versions"), [("none", 1), ("horizontal", 2), ("both", 4)])
def test_flips_give_their_versions_of_an_image(flips, versions):
    image = torch.arange(3 * 64.0).view(3, 8, 8)
    assert len(augmented(image, flips=flips).unique(dim=0)) == versions


def test_a_batch_is_transformed_as_torchs_own_sampler_would():
    pixels, rows, sides = (
        torch.rand(9, 13, 20, 3),
        torch.tensor([7, 2, 2, 5]),
        torch.tensor([20, 13]),
    )
    rng = np.random.default_rng(0)
    maps = torch.from_numpy(random_transforms(4, (13, 20), Augmentation(flips="both"), rng))
    relative = maps * torch.tensor([20, 13, 2]) / sides[:, None]
    grid = functional.affine_grid(relative, [4, 3, 13, 20], align_corners=False)
    images = pixels[rows].permute(0, 3, 1, 2)
    expected = functional.grid_sample(images, grid, "nearest", "border", align_corners=False)
    assert torch.equal(transformed(pixels, rows, maps).permute(0, 3, 1, 2), expected)


@pytest.mark.parametrize(
    ("telling", "channels", "found"),
    [
        ("side", 1, "none"),
        ("side", 3, "none"),
        ("end", 3, "horizontal"),
        ("size", 1, "horizontal"),
        ("size", 3, "both"),
    ],
)
def test_only_flips_that_keep_the_label_are_used(tmp_path, telling, channels, found):
    """Class 1 is a bright band on the other side, at the other end, or a broader one."""
    labels, rng = np.arange(240) % 2, np.random.default_rng(0)
    images = rng.integers(0, 90, (240, 16, 16, channels), np.uint8)
    bands = {
        "side": (np.s_[:, :6], np.s_[:, 10:]),
        "end": (np.s_[:6], np.s_[10:]),
        "size": (np.s_[7:9], np.s_[3:13]),
    }
    for image, label in zip(images, labels, strict=True):
        image[bands[telling][label]] += 150
    np.savez(data := tmp_path / "bands.npz", train_images=images, train_labels=labels)
    prepare(data, read_dataset(data), resolve("auto", TINY), tmp_path / "store")
    workspace, problem = Workspace(tmp_path / "store", tmp_path), shaped(channels, 16)
    settings, start = first_trial(workspace, problem=problem, start_epochs=8)
    assert start.result.val.accuracy > 0.95 and start.spec.flips(settings) == "none"
    assert {spec.flips(settings) for spec in plan(settings, problem, [start], 0)} == {found}


@pytest.mark.parametrize("shape", [(16, 144), (64, 16)])
def test_muon_evens_out_a_gradients_directions(shape):
    torch.manual_seed(0)
    gradient = torch.randn(shape) * torch.logspace(0, -1, shape[1])
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    strengths = left.T @ orthogonalised([gradient], torch.float32, pads=False)[0] @ right.T
    torch.testing.assert_close(strengths, strengths.diag().diag(), atol=1e-4, rtol=0)
    assert strengths.diag().min() > 0.65 and strengths.max() < 1.25


def test_a_dataset_larger_than_memory_trains(tmp_path):
    """The file is sparse, so it takes no disk."""
    side, noise = 1024, np.random.default_rng(0).integers(0, 255, (20, 8, 8, 3), np.uint8)
    np.savez(data := tmp_path / "noise.npz", train_images=noise, train_labels=np.arange(20) % 2)
    prepare(data, read_dataset(data), resolve("auto", {"image_size": side}), tmp_path / "store")
    count = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total) // (3 * side**2)
    np.save(tmp_path / "store/rows.npy", np.tile(np.arange(count) % 2, (4, 1)))
    index = json.loads((tmp_path / "store/store.json").read_text())
    (tmp_path / "store/store.json").write_text(json.dumps(index | {"counts": [count - 4, 4, 0]}))
    with (tmp_path / "store/images").open("r+b") as file:
        file.truncate(count * 3 * side**2)
    settings = resolve("auto", TINY | {"minutes": 0.1, "batch_size": 2, "flips": "none"})
    [spec] = plan(settings, shaped(3, side), [], 0)
    before, workspace = psutil.Process().memory_info().rss, Workspace(tmp_path / "store", tmp_path)
    assert run_trial(spec, settings, workspace, open_device(), Monitor(), 0).train_images >= 2
    assert psutil.Process().memory_info().rss - before < 2**30


def test_warm_restarts_return_to_the_full_rate():
    training = Training(epochs=60, seconds=None, rate=0.01, restart=10)
    rates = [learning_rate("cosine", training, epoch / 60) for epoch in (0, 5, 9.999, 10.001, 60)]
    assert rates == pytest.approx([0.01, 0.005, 0, 0.01, 0], abs=1e-6)


def test_rare_classes_are_drawn_more_often_yet_keep_their_probability(tmp_path):
    for number in range(200):  # noise, so that only the classes' shares can be learnt
        picture(tmp_path / f"data/{'ab'[number % 10 == 0]}/{number}.png", noise(number, (8, 8)))
    given = TINY | {"image_size": 8, "final_epochs": 10, "select_by": "loss"}
    run = nas_engine.train_network(
        tmp_path / "data", tmp_path / "run", "start", quiet=True, **given
    )
    data = load_training_data(run.path / "prepared", CPU)
    drawn = torch.cat([labels for _, labels in Batches(data, resolve("auto", TINY), 1, 0).epoch(0)])
    assert drawn.float().mean() == pytest.approx(0.25, abs=0.05)
    [network] = load_classifier(run.model.folder).members
    said = network(data.normalised(data.pixels[data.val])).softmax(1)[:, 1]
    assert said.mean().item() == pytest.approx(0.1, abs=0.07)
