"""Networks that see all of a volume: what they can learn, and that they are served as trained."""

from random import Random

import numpy as np
import pytest
import torch
from PIL import Image

import nas_engine
from nas_engine.networks.building import build, count_parameters
from nas_engine.networks.inheritance import inherit
from nas_engine.search import starts
from nas_engine.serving.classifier import load_classifier
from nas_engine.settings.config import Augmentation
from nas_engine.spaces.layers import LayerNet, chain
from nas_engine.spaces.morphisms import random_morphisms
from nas_engine.spaces.trunk_catalogue import TRUNKS
from nas_engine.spaces.values import Shape
from nas_engine.training.augmentation import random_transforms, transformed
from tests.data import samples
from tests.support import space

SIDES = (8, 16, 16)
LEARNING = {"pretrained": False, "image_size": 16, "start_filters": 8, "final_epochs": 25}
LEARNING |= {"scan_slices": 8, "start_convolutions": 1, "rotation": 0, "quiet": True}


def blobs(rng, *places):
    values = rng.normal(0, 0.1, SIDES)
    for at, row, column in places:
        values[at, row : row + 4, column : column + 4] += 1
    return values.astype(np.float32)


def cohort(root, draw, count=120):
    """`draw` gives a scan of each kind, from the label."""
    rng, rows = np.random.default_rng(0), ["patient,label,split"]
    for number in range(count):
        for kind, values in draw(number % 2, rng).items():
            samples.nifti(root / f"p{number}/{kind}.nii", values, spacing=(2.0, 2.0, 2.0))
        rows.append(f"p{number},{'ab'[number % 2]},{('val', 'test', *['train'] * 3)[number % 5]}")
    (root / "labels.csv").write_text("\n".join(rows))
    return root


def stacked_or_not(label, rng):
    """Two slices have a blob each, anywhere. Only whether they touch tells the class."""
    at, row, column = rng.integers(2, 5), *rng.integers(1, 12, 2)
    other = (row, column) if label else ((row + 4) % 11 + 1, (column + 4) % 11 + 1)
    return {"PET": blobs(rng, (at, row, column), (at + 1, *other))}


def matching_or_not(label, rng):
    """Each kind has a blob, anywhere. Only whether they coincide tells the class."""
    at, row, column = rng.integers(2, 5), *rng.integers(1, 12, 2)
    other = (row, column) if label else ((row + 4) % 11 + 1, (column + 4) % 11 + 1)
    return {"PET": blobs(rng, (at, row, column)), "CT": blobs(rng, (at, *other))}


def auc_of(data, out, **settings):
    run = nas_engine.train_network(data, out, "start", test=True, **LEARNING | settings)
    return run.result["test"]["auc"]


def test_it_learns_a_label_that_no_single_slice_reveals(tmp_path):
    data = cohort(tmp_path / "data", stacked_or_not)
    assert auc_of(data, tmp_path / "whole") > 0.95
    assert auc_of(data, tmp_path / "slices", whole_scans=False, final_epochs=6) < 0.8


@pytest.fixture(scope="module")
def two_kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    data = cohort(folder / "data", matching_or_not)
    return data, folder / "run", auc_of(data, folder / "run", kinds="PET,CT")


def test_it_learns_a_label_that_neither_kind_reveals(two_kinds, tmp_path):
    data, _, together = two_kinds
    assert together > 0.95
    assert auc_of(data, tmp_path / "pet", kinds="PET", final_epochs=10) < 0.8


def test_prediction_takes_the_same_kinds_and_names_what_is_missing(two_kinds, tmp_path):
    data, run, _ = two_kinds
    model = nas_engine.load_model(run / "model")
    assert model.predict(data / "p1", heat_map=tmp_path / "heat.png")["label"] == "b"
    assert Image.open(tmp_path / "heat.png").size == (512, 256)
    with pytest.raises(nas_engine.InputError, match="takes PET and CT together"):
        model.predict(data / "p1/PET.nii")
    for name in ("p0/PET.nii", "p0/CT.nii", "p1/PET.nii", "p2/CT.nii"):
        (copy := tmp_path / "batch" / name.replace("/", "_")).parent.mkdir(exist_ok=True)
        copy.write_bytes((data / name).read_bytes())
    answers = model.predict_many(tmp_path / "batch", quiet=True)
    told = [each.get("label") or each["error"] for each in answers]
    assert told == ["a", "no CT scan goes with it", "no PET scan goes with it"]


def test_the_race_tries_every_view_and_serves_them_as_torch_would(tmp_path, published_trunks):
    data = cohort(tmp_path / "data", matching_or_not, count=20)
    brief = dict.fromkeys(["start_epochs", "search_epochs", "final_epochs"], 1)
    given = {"kinds": "PET,CT", "image_size": 32, "scan_slices": 4, "trunks": list(TRUNKS)[1]}
    with pytest.MonkeyPatch.context() as patch:
        # However they score, so that the model has one of each.
        patch.setattr("nas_engine.search.race.CLEARLY", 1000)
        run = nas_engine.run_search(data, tmp_path / "run", trials=3, quiet=True, **brief | given)
    nets = [member.architecture for member in run.model.card.members]
    views = {(net.kind, bool(net.published_weights)) for net in nets}
    assert views == {("layers", False), ("pooled", False), ("pooled", True)}
    assert [m.parameters for m in run.model.card.members] == [n.size().parameters for n in nets]
    images = torch.from_numpy(run.model.prepare(data / "p3"))
    served = list(run.model.predict(data / "p3", anyway=True)["probabilities"].values())
    assert load_classifier(run.model.folder)(images)[0].tolist() == pytest.approx(served, abs=1e-4)
    assert "attention over the slices" in run.report(images=True).read_text()


def lesion_at(corner):
    def draw(label, rng):
        values = np.zeros((16, 32, 32), np.float32)
        values[6:10, corner : corner + 8, corner : corner + 8] = rng.uniform(
            1, 2 + label, (4, 8, 8)
        )
        return {"PET": values}

    return draw


@pytest.mark.parametrize(("corner", "races"), [(12, True), (1, False), (5, False)])
def test_a_close_up_races_only_where_the_middle_holds_the_content(tmp_path, corner, races):
    data = cohort(tmp_path / "data", lesion_at(corner), count=20)
    brief = dict.fromkeys(["start_epochs", "search_epochs", "final_epochs"], 1)
    given = {"pretrained": False, "start_filters": 4, "trials": 2, "ensemble": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nas_engine.search.race._margin", lambda *_: 1000)  # so that they tie
        run = nas_engine.run_search(data, tmp_path / "run", quiet=True, **brief | given)
    assert ("close-up" in run.result["trials"][1]["changes"][0]) == races
    assert ("the middle 50%" in run.report().read_text()) == races
    images, served = (
        torch.from_numpy(run.model.prepare(data / "p3")),
        run.model.predict(data / "p3", anyway=True),
    )
    classifier = load_classifier(run.model.folder)
    assert classifier(images)[0].tolist() == pytest.approx(
        [*served["probabilities"].values()], abs=1e-4
    )
    bright_rim = images.clone()
    bright_rim[..., :8] = 100
    assert torch.equal(classifier(bright_rim), classifier(images)) == races


def test_a_window_is_the_middle_of_the_whole_transform():
    pixels, rows = torch.rand(5, 8, 12, 10, 2), torch.tensor([4, 1])
    maps = random_transforms(2, (8, 12, 10), Augmentation(rotation=90), np.random.default_rng(0))
    whole, window = (
        transformed(pixels, rows, torch.from_numpy(maps), w) for w in (None, (4, 6, 6))
    )
    assert torch.equal(window, whole[:, 2:6, 3:9, 2:8])


@pytest.mark.parametrize("head", ["flatten", "average", "maximum"])
@pytest.mark.parametrize("seed", range(3))
def test_morphisms_keep_a_3d_networks_function(head, seed):
    torch.manual_seed(seed)
    shape, images = Shape(2, 9, 12), torch.randn(8, 2, 3, 9, 12)
    body = chain(shape, [[4], [5], [3]], pools=2)
    network = build(LayerNet(input=shape, slices=3, classes=3, body=body, head=head))
    network(images)  # so that the batch norms have statistics of their own
    expected = network.eval()(images)
    net, morphisms = random_morphisms(network.architecture, 12, lambda _: True, Random(seed))
    for morphism in morphisms:
        network = inherit(network, morphism, images, noise=0)
    assert len({each.operation for each in morphisms}) >= 4
    assert count_parameters(network) == net.size().parameters
    torch.testing.assert_close(network.eval()(images), expected, atol=1e-4, rtol=0)


def test_a_turned_ball_stays_a_ball_among_thick_slices():
    steps = [3 * (torch.arange(11) - 5), torch.arange(31) - 15, torch.arange(41) - 20]
    radius = torch.stack(torch.meshgrid(*steps, indexing="ij")).float().norm(dim=0)
    settings = Augmentation(rotation=180, shift=0, zoom=0, flips="both")
    maps = random_transforms(20, radius.shape, settings, np.random.default_rng(0), 3)
    turned = transformed(radius[None, ..., None], torch.zeros(20).long(), torch.from_numpy(maps))
    assert 0.5 < (turned[..., 0] - radius)[:, radius < 13].abs().max() < np.hypot(1.5, 0.71)


def test_a_volume_is_not_mirrored_where_the_label_depends_on_the_side(tmp_path):
    def sided(label, rng):
        return {"PET": blobs(rng, *((at, 6, 11 * label) for at in range(2, 6)))}

    given = LEARNING | {"final_epochs": 1, "start_epochs": 15}
    run = nas_engine.run_search(
        cohort(tmp_path / "data", sided, 60), tmp_path / "run", trials=1, **given
    )
    assert run.result["trials"][0]["flips"] == run.model.card.flips == "none"


def test_a_pooled_networks_variants_stay_pooled():
    volumes = space("auto", (1, 32, 32), 2, image_size=32).with_problem(slices=16)
    [net] = starts.pooled_from_scratch(volumes)
    variants = [starts.random_variant(volumes, net, {}, Random(seed)) for seed in range(30)]
    assert "read 16 slices" in {each.change for each in variants}
    for each in {variant.net for variant in variants}:
        assert build(each)(torch.zeros(2, 1, *each.sides)).shape == (2, 2)
