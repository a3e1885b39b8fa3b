"""Pretrained starts in real training, with random weights in place of the hub's."""

import shutil

import numpy as np
import pytest
import torch

import nas_engine
from nas_engine.data.preparing.store import Store
from nas_engine.networks.building import build, count_parameters
from nas_engine.networks.resizing import resized
from nas_engine.networks.scaling import as_pretrained
from nas_engine.search.weights import NO_WEIGHTS
from nas_engine.serving.classifier import load_classifier
from nas_engine.settings.presets import resolve
from nas_engine.spaces.trunk_catalogue import TRUNKS
from nas_engine.spaces.trunks import TrunkNet
from nas_engine.spaces.values import Shape
from nas_engine.training.batches import Batches
from nas_engine.training.data import load_training_data
from nas_engine.training.optimisers import TOP_BOOST, make_optimiser
from tests.data.samples import noise, picture, prepared
from tests.support import RACE, Refused

MOBILENET, REGNET, DINO = TRUNKS
pytestmark = pytest.mark.usefixtures("no_hub")


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("name", "blocks"), [(n, b) for n in TRUNKS for b in TRUNKS[n].cuts])
def test_the_catalogue_agrees_with_timm(name, blocks, channels):
    net = TrunkNet.of(name, blocks, Shape(channels, 72, 100), 3)
    network = build(net).eval()
    assert count_parameters(network) == net.size().parameters
    assert network.trunk(torch.zeros(1, *net.input)).shape[1:] == net.top.input


@pytest.mark.parametrize(("name", "blocks"), [(MOBILENET, 6), (REGNET, 4)])
def test_settling_keeps_the_function_and_trains_only_the_later_blocks(name, blocks):
    network = build(TrunkNet.of(name, blocks, Shape(3, 32, 32), 2))
    images = torch.randn(8, 3, 32, 32)
    network(images)  # so that its batch norms have statistics of their own
    found = network.eval().settled()(images)
    torch.testing.assert_close(found, network(images), atol=1e-4, rtol=1e-4)
    found.sum().backward()
    learns = [next(block.parameters()).grad is not None for block in network.trunk]
    assert learns == [number > TRUNKS[name].early_blocks for number in range(blocks + 1)]
    depthwise = [each for each in network.parameters() if each.ndim == 4 and each.shape[1] == 1]
    assert all(each.grad is None for each in depthwise)


@pytest.mark.parametrize(("steps", "trunk"), [(16, 0.5), (64, 1), (1000, 1)])
def test_a_trunk_learns_slower_than_new_layers_and_more_so_on_little_data(steps, trunk):
    network = build(TrunkNet.of(REGNET, 4, Shape(3, 32, 32), 2))
    optimiser = make_optimiser(network, resolve("auto", {}), torch.float32, steps, has_trunk=True)
    boosts = {p: group["boost"] for group in optimiser.param_groups for p in group["params"]}
    assert {boosts[each] for each in network.trunk.parameters()} == {trunk}
    assert {boosts[each] for each in network.top.parameters()} == {TOP_BOOST}


def test_resizing_is_bilinear_with_antialiasing():
    images = torch.randn(2, 3, 40, 56)
    expected = torch.nn.functional.interpolate(images, (24, 32), mode="bilinear", antialias=True)
    torch.testing.assert_close(resized(images, (24, 32)), expected, atol=1e-5, rtol=0)


@pytest.fixture
def measured(tmp_path):
    for number in range(12):
        picture(
            tmp_path / f"data/{'ab'[number % 2]}/{number}.png",
            noise(number, (16, 16), 4000, np.uint16),
        )
    return prepared(tmp_path / "data", tmp_path / "store")


def test_a_trunk_gets_measured_values_by_one_linear_map(measured):
    recipe, images = measured.recipe, measured.split("train").images
    network = build(TrunkNet.of(REGNET, 4, Shape(1, recipe.height, recipe.width), 2))
    network.take_images_of(recipe)
    seen = torch.from_numpy(recipe.normalise(images)) * network.gain + network.offset
    np.testing.assert_allclose(seen, as_pretrained(REGNET, recipe).normalise(images), atol=1e-5)


def test_only_photographs_are_made_lighter_or_darker(measured, lesions, tmp_path):
    def first_batch(store, **changes):
        data = load_training_data(store.path, torch.device("cpu"))
        return next(Batches(data, resolve("auto", changes), 1, 0).epoch(0))[0]

    for store, is_varied in ((measured, False), (prepared(lesions, tmp_path / "colour"), True)):
        assert first_batch(store).equal(first_batch(store, brightness=0, tint=0)) != is_varied


def test_a_race_gives_a_model_that_credits_its_weights_and_needs_none(
    published_trunks, lesions, tmp_path, monkeypatch
):
    monkeypatch.setattr("nas_engine.search.race.CLEARLY", 1e6)  # so that all three are served
    run = nas_engine.run_search(lesions, tmp_path / "run", quiet=True, **RACE)
    trials, card = run.result["trials"], run.model.card
    assert [t["stage"] for t in trials if t["parent"] is None] == ["start", "root", "root"]
    assert run.result["notes"] == [] and run.result["best"]["parameters"] <= 560_000
    assert len({member.architecture.input for member in card.members}) > 1
    monkeypatch.delenv("MEDNAS_WEIGHTS")
    images = card.preprocessing.normalise(Store(run.path / "prepared").split("val").images[:4])
    assert load_classifier(run.model.folder)(torch.from_numpy(images)).shape == (4, 2)
    readme = (run.model.folder / "README.md").read_text().replace("\\", "")
    for text in (readme, run.report().read_text()):
        assert f"huggingface.co/timm/{MOBILENET}, Apache-2.0 licence" in text


def test_without_weights_it_starts_from_scratch_and_says_so(lesions, tmp_path):
    with pytest.warns(UserWarning, match="No pretrained weights"):
        run = nas_engine.run_search(lesions, tmp_path / "run", quiet=True, **RACE)
    assert run.result["notes"] == [NO_WEIGHTS] and not run.model.card.credits
    assert {trial["status"] for trial in run.result["trials"]} == {"done"}
    assert "No pretrained weights were available" in run.report().read_text()


def test_weights_are_saved_for_an_offline_server(published_trunks, mednas, tmp_path):
    with pytest.raises(Refused, match=f"could not be fetched from huggingface.co/timm: {DINO}"):
        mednas("weights", "--to", tmp_path / "copy")
    shutil.copy(
        published_trunks / f"{REGNET}.safetensors", published_trunks / f"{DINO}.safetensors"
    )
    mednas("weights", "--to", tmp_path / "copy")
    assert {file.stem for file in (tmp_path / "copy").iterdir()} == set(TRUNKS)
