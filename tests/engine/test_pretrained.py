import subprocess
import sys

import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

from nas_engine.config import Baselines
from nas_engine.errors import InputError
from nas_engine.networks.building import build
from nas_engine.networks.pretrained import copy_matching_layers
from nas_engine.networks.timm_names import misspelling
from nas_engine.spaces.architecture import TimmNet
from nas_engine.spaces.baselines import baseline
from nas_engine.spaces.values import Shape
from tests.support import Refused

NAME = "resnet10t.c3_in1k"


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def published(monkeypatch, tmp_path):
    network = timm.create_model(NAME)
    save_file(network.state_dict(), tmp_path / f"{NAME}.safetensors")
    monkeypatch.setenv("MEDNAS_WEIGHTS", str(tmp_path))
    return network


def test_weights_come_from_a_folder(published):
    network = build(TimmNet(input=(1, 32, 32), classes=3, name=NAME), pretrained=True)
    assert torch.equal(network.layer2[0].conv1.weight, published.layer2[0].conv1.weight)
    assert network(torch.zeros(2, 1, 32, 32)).shape == (2, 3)


def test_a_timm_network_is_fine_tuned_and_served(published, mednas, lesions, picture, tmp_path):
    options = ["--model", f"timm:{NAME}", "--epochs", 1, "--image-size", 32, "--json"]
    result = mednas("train", lesions, "--out", tmp_path / "run", *options)
    assert result["best"]["parameters"] > 4_000_000 and result["best"]["multiply_adds"] > 10**6
    [answer] = mednas("predict", tmp_path / "run/model", picture, "--json")
    assert sum(answer["probabilities"].values()) == pytest.approx(1)


def test_without_a_network_the_message_says_what_to_do(mednas, lesions, tmp_path):
    with pytest.raises(Refused, match=rf"huggingface.co.*{NAME}.safetensors.*MEDNAS_WEIGHTS"):
        mednas("train", lesions, "--out", tmp_path / "run", "--model", f"timm:{NAME}")


@pytest.mark.parametrize("name", ["no_such_net", "resnet18.no_such_tag"])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(InputError, match=f"timm has no .* called {name}"):
        build(TimmNet(input=(3, 32, 32), classes=2, name=name), pretrained=True)


def test_no_name_that_timm_knows_is_taken_for_a_misspelling():
    names = [*timm.list_models(), *timm.list_models(include_tags=True)]
    names += timm.models.get_deprecated_models()
    assert [name for name in names if misspelling(name)] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["train", "--model", "timm:resnet81"], r"model: .*nearest: resnet18,"),
        (["train", "--model", "timm:resnet18.a1_1k"], r"no weights .*nearest: resnet18\.a1_in1k"),
        (["search", "--compare", "--set", "baselines=timm:ResNet18"], "baselines: .*resnet18"),
    ],
)
def test_a_misspelt_name_is_refused_before_the_data_is_read(mednas, tmp_path, options, message):
    with pytest.raises(Refused, match=message):
        mednas(*options, tmp_path / "no data", "--out", tmp_path / "run")


def test_a_server_refuses_a_misspelt_name_without_loading_torch():
    code = """
import sys
from nas_engine import InputError
from nas_engine.presets import resolve
from nas_engine.search.problem import settle
try:
    settle(resolve("auto", {"model": "timm:resnet81"}), {"native_size": (8, 8)})
except InputError as error:
    print(error.name, {"torch", "timm"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "model set()\n"


def test_a_network_without_published_weights_is_not_blamed_on_the_hub():
    with pytest.raises(InputError, match="resnet50t, but no pretrained weights"):
        build(TimmNet(input=(3, 32, 32), classes=2, name="resnet50t"), pretrained=True)


def test_vgg16_with_timms_weights_computes_timms_features():
    source = timm.create_model("vgg16", num_classes=2).eval()
    network = build(baseline("vgg16-imagenet", Shape(3, 32, 32), 2, Baselines()))
    copy_matching_layers(source, network)
    images, seen = torch.randn(2, 3, 32, 32), []
    network.head[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    network(images)
    torch.testing.assert_close(seen[0], source.forward_features(images).flatten(1))
