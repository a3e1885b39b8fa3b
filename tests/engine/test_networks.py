from copy import deepcopy
from random import Random

import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector
from torch.utils.flop_counter import FlopCounterMode

from nas_engine.config import Baselines
from nas_engine.networks.batch_norm import BatchNorm
from nas_engine.networks.building import build, count_parameters
from nas_engine.presets import resolve
from nas_engine.search.problem import Problem, Space
from nas_engine.serving.export import write_graph
from nas_engine.spaces.baselines import baseline
from nas_engine.spaces.values import Shape


def space(preset, shape, classes, **overrides):
    problem = Problem(input=shape, classes=classes, train_images=1, val_images=1)
    return Space(resolve(preset, overrides), problem)


def assert_trains_and_exports(net, folder):
    network = build(net).to(memory_format=torch.channels_last)
    images = torch.randn(3, *net.input)
    cross_entropy(network(images), torch.tensor([0, 1, 0])).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    torch.optim.SGD(network.parameters(), lr=0.01).step()
    assert count_parameters(network) == net.size().parameters

    write_graph(network.eval(), images[:1], folder / "net.onnx")
    [exported] = onnxruntime.InferenceSession(folder / "net.onnx").run(
        None, {"images": images.numpy()}
    )
    assert exported.shape == (3, net.classes)
    torch.testing.assert_close(torch.from_numpy(exported), network(images), atol=1e-4, rtol=1e-4)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.sampled_from([1, 3]), st.integers(8, 21), st.integers(8, 21))
    | st.just((1, 77, 104)),
    classes=st.integers(2, 5),
    nodes=st.integers(1, 3),
    normal_cells=st.integers(0, 2),
    reductions=st.integers(1, 4),
)
def test_every_cell_network_trains_and_exports(
    tmp_path_factory, seed, shape, classes, nodes, normal_cells, reductions
):
    layout = {"cell_nodes": nodes, "normal_cells": normal_cells, "reductions": reductions}
    net = space("paper-pet", shape, classes, identity_operation=True, **layout).start(Random(seed))
    assert_trains_and_exports(net, tmp_path_factory.mktemp("onnx"))


def test_caclassnet_trains_and_exports_at_a_size_too_small_for_five_pools(tmp_path):
    assert_trains_and_exports(baseline("caclassnet", Shape(1, 13, 20), 3, Baselines()), tmp_path)


@pytest.mark.parametrize("preset", ["auto", "paper-pet"])
def test_multiply_adds_agree_with_torch(preset):
    net = space(preset, (3, 33, 40), 3).start(Random(1))
    with FlopCounterMode(display=False) as counter:
        build(net).eval()(torch.zeros(1, *net.input))
    assert net.size().multiply_adds == counter.get_total_flops() // 2


def test_the_skin_papers_start_has_about_749000_parameters():
    net = space("paper-skin", (3, 224, 224), 2).start_layers()
    assert count_parameters(build(net)) == net.size().parameters == pytest.approx(749_000, abs=1000)


def test_the_pet_papers_network_has_four_cells_and_doubles_its_filters():
    net = space("paper-pet", (1, 77, 104), 3).start(Random(0))
    layout = [(cell.stride, cell.filters, cell.output[1:]) for cell in net.stack()]
    assert layout == [(1, 4, (77, 104)), (2, 8, (39, 52)), (1, 8, (39, 52)), (2, 16, (20, 26))]


@pytest.mark.parametrize(("name", "stock"), [("vgg11", 132_863_336), ("vgg16", 138_357_544)])
def test_vgg_matches_the_stock_counts(name, stock):
    net = baseline(name, Shape(3, 224, 224), 1000, Baselines())
    with torch.device("meta"):
        assert count_parameters(build(net)) == net.size().parameters == stock


def test_pooling_before_relu_gives_the_plain_outputs_and_gradients():
    network = build(space("auto", (3, 16, 16), 3).start_layers())
    plain = torch.nn.Sequential()
    for number, block in enumerate(network.blocks.values(), 1):
        pool = [torch.nn.MaxPool2d(2)] if number < len(network.blocks) else []
        plain.extend([block.conv, block.norm, torch.nn.ReLU(), *pool])
    plain.extend([torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), network.head[0]])
    images, weights = torch.randn(4, 3, 16, 16), list(network.parameters())
    fast, slow = network(images), plain(images)
    torch.testing.assert_close(fast, slow)
    gradients = (torch.autograd.grad(logits.square().sum(), weights) for logits in (fast, slow))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("shape", [(8, 4, 77, 104), (7, 3, 81, 83), (16, 16, 32, 32)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.03)])
def test_the_fast_batch_norm_gives_torchs_outputs_gradients_and_statistics(shape, dtype, tolerance):
    torch.manual_seed(0)
    maps = (3 * torch.randn(shape) + 2).to(dtype, memory_format=torch.channels_last)
    weight, bias, target = torch.randn(shape[1]), torch.randn(shape[1]), torch.randn(shape)

    def results(norm):
        norm.weight.data, norm.bias.data = weight, bias
        output = norm(maps.requires_grad_())
        loss = (output.float().relu() - target).square().sum()
        gradients = torch.autograd.grad(loss, [maps, norm.weight, norm.bias])
        return [output, *gradients, norm.running_mean, norm.running_var]

    plain, fast = results(torch.nn.BatchNorm2d(shape[1])), results(BatchNorm(shape[1]))
    assert type(fast[0].grad_fn) is not type(plain[0].grad_fn)
    for expected, actual in zip(plain, fast, strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("seed", range(8))
def test_a_full_channels_last_batch_gives_the_gradients_of_float64(seed):
    """Few channels and a real batch size reach oneDNN kernels that small tests do not."""
    torch.manual_seed(seed)
    net = space("paper-pet", (1, 24, 24), 3, identity_operation=True).start(Random(seed))
    images, labels, fast = torch.randn(32, 1, 24, 24), torch.arange(32) % 3, build(net)
    plain = deepcopy(fast).double()

    def gradient(network, images):
        loss = cross_entropy(network(images), labels)
        return parameters_to_vector(
            g.contiguous() for g in torch.autograd.grad(loss, network.parameters())
        )

    layout = {"memory_format": torch.channels_last}
    expected, actual = (
        gradient(plain, images.double()),
        gradient(fast.to(**layout), images.to(**layout)),
    )
    assert (actual - expected).norm() < 0.02 * expected.norm()
