"""A run's settings: the one source for the command line, the forms, the API and the docs.

Each class is one group on the form, titled by its docstring. The defaults are those of `auto`.
A new setting also needs, in `search.upgrades`, the value that runs stored before it had.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from nas_engine.core.validation import Group, setting
from nas_engine.data.options import Folding, Preprocessing

Flips = Literal["none", "horizontal", "both"]
BASELINE_NAMES = r"vgg8|vgg11|vgg16|vgg16-imagenet|caclassnet|timm:\w[\w.-]*"
BASELINE_CHOICES = "vgg8, vgg11, vgg16, vgg16-imagenet, caclassnet or timm:NAME"


def _names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class Budget(Group):
    """Budget"""

    minutes: float | None = setting(None, "Minutes", 0.1, 43200)
    """Working time, from preparing the data to the exported model."""
    trials: int | None = setting(None, "Trials", 1, 20000)
    """How many networks to try, instead of a time. The run can then be repeated exactly."""
    seed: int = setting(0, "Seed", 0, 2**31 - 1)
    """The same seed makes the same random choices."""


class Search(Group):
    """Search"""

    strategy: Literal[
        "race", "hill-climbing", "evolution", "random-starts", "random-morphisms", "random-cells"
    ] = setting("race", "Strategy")
    """How new networks are proposed. race compares pretrained starts with one from scratch, and
    then changes the winner. The random ones are controls."""
    select_by: Literal["auc", "loss", "accuracy"] = setting("auc", "Select by")
    """The validation score that decides which network is best. For regression it is always the
    loss, which is the mean absolute error."""
    score_slices: bool = setting(False, "Score slices")
    """Train and compare networks on single slices, not on whole volumes. The model's own scores
    always count volumes."""
    search_fraction: float = setting(1, "Share of data", 0.01, 1)
    """The share of the training images used before final training."""
    search_epochs: int = setting(4, "Epochs a trial", 1, 10000)
    """Passes over the training data for each candidate network."""
    search_rate: float | None = setting(None, "Learning rate", 1e-7, 10)
    """For each candidate. Empty: the first learning rate, or a tenth of it where a candidate goes
    on from its parent's weights."""
    size: Literal["small", "accurate"] = setting("small", "Size")
    """small keeps to Most parameters. accurate lifts that limit, and lets in larger networks and
    images."""
    max_parameters: int | None = setting(560_000, "Most parameters", 100, 10**9)
    """The largest size of a network, and of an ensemble in all."""
    max_multiply_adds: int | None = setting(None, "Most multiply-adds", 1000, 10**13)
    """A limit on the arithmetic that a network does for one image."""


class Pretrained(Group):
    """Pretrained starts"""

    pretrained: bool = setting(True, "Use pretrained weights")
    """Off: the race is hill climbing from random weights, and nothing is downloaded."""
    trunks: Annotated[tuple[str, ...], BeforeValidator(_names)] | None = setting(
        None, "Networks", json_schema_extra={"allowed": "timm's names, with commas between"}
    )
    """The pretrained networks that may race. Empty: all that fit and whose weights can be had."""
    trunk_rate: float = setting(0.0015, "Fine-tuning rate", 1e-7, 10)
    """For a pretrained trunk, or less on little data. The new layers on it get five times this."""


class HillClimbing(Group):
    """Hill climbing"""

    start_filters: int | None = setting(None, "First filters", 1, 1024)
    """In the first convolution. Empty: 16, or 24 with a stride; fewer to fit a limit."""
    start_growth: int = setting(4, "Filter growth", 1, 32)
    """Filters double from block to block, up to this multiple of the first block's."""
    start_convolutions: int = setting(2, "Convolutions a block", 1, 8)
    """In the first three blocks, except one with a stride."""
    start_stride: int | None = setting(None, "First stride", 1, 3)
    """2 halves the image at once, to save time. Empty: 2 from 48 pixels up, else 1."""
    start_pools: int | None = setting(None, "Pools", 0, 10)
    """How many blocks end by halving the image. Empty: chosen from the image size."""
    head: Literal["maximum", "average", "flatten"] = setting("maximum", "Head")
    """What the output layer gets of each last filter: its maximum, mean or all values."""
    start_epochs: int = setting(20, "First epochs", 1, 10000)
    """For the starting network."""
    start_rate: float = setting(0.005, "First learning rate", 1e-7, 10)
    """For the starting network."""
    start_restart: int | None = setting(None, "First restarts", 1, 10000)
    """The starting network's learning rate starts again after this many epochs."""
    iterations: int | None = setting(None, "Iterations", 0, 10000)
    """Rounds of changing the best network. Empty: as the budget allows."""
    offspring: int = setting(3, "Offspring", 1, 100)
    """Changed copies that compete with the unchanged network in each iteration."""
    morphisms: int = setting(2, "Morphisms", 1, 20)
    """Random changes in each offspring."""
    morphism_noise: float = setting(0.05, "Noise", 0, 1)
    """Added to copied filters so that they learn apart, as a share of their typical weight."""
    random_morphisms: int = setting(10, "Longest random chain", 1, 200)
    """The most changes that random search makes to one candidate."""


class Evolution(Group):
    """Aging evolution"""

    population: int = setting(16, "Population", 2, 10000)
    """How many of the latest networks can become parents."""
    steps: int | None = setting(None, "Steps", 0, 20000)
    """Mutations after the first population. Empty: as the budget allows."""
    sample: int | None = setting(None, "Tournament", 1, 10000)
    """The best of this many random networks is the parent. Empty: a quarter of all."""
    parallel: int = setting(4, "Trials at once", 1, 256)
    """How many candidates may train together. None of them can be another's parent."""
    operation_mutation: float = setting(0.475, "Operation mutation", 0, 1)
    """The relative chance of swapping one operation for another."""
    state_mutation: float = setting(0.475, "Hidden state mutation", 0, 1)
    """The relative chance of giving an operation another input."""
    identity_mutation: float = setting(0.05, "Identity mutation", 0, 1)
    """The relative chance of leaving the network unchanged."""
    identity_operation: bool = setting(False, "Identity operation")
    """Let a cell also pass an input on unchanged."""
    cell_nodes: int = setting(2, "Nodes a cell", 1, 8)
    """Each is the sum of two operations."""
    cell_filters: int = setting(8, "Cell filters", 1, 256)
    """In the first cell. They double at each reduction cell."""
    normal_cells: int = setting(1, "Normal cells", 0, 12)
    """Cells that keep the image's size, before each reduction cell."""
    reductions: int = setting(2, "Reduction cells", 1, 6)
    """Each halves the image's rows and columns."""
    final_filters: int | None = setting(None, "Finalists' filters", 1, 256)
    """Widens the best networks for their final training, which then starts anew."""
    final_normal_cells: int | None = setting(None, "Finalists' normal cells", 0, 12)
    """Deepens the best networks for their final training, which then starts anew."""


class Final(Group):
    """Final training and repeats"""

    finalists: int = setting(4, "Finalists", 1, 100)
    """How many of the best networks get the final training, if size and time allow."""
    final_epochs: int | None = setting(60, "Final epochs", 1, 100000)
    """For a finalist or a fixed network. Empty: until time is up."""
    final_rate: float = setting(0.004, "Final learning rate", 1e-7, 10)
    """For the final training, and for a fixed network."""
    final_restart: int | None = setting(None, "Final restarts", 1, 10000)
    """The final training's learning rate starts again after this many epochs."""
    final_share: float = setting(0.75, "Final share", 0.05, 0.9)
    """The most of a time budget kept for final training."""
    repeats: int = setting(1, "Repeats", 1, 50)
    """Independent searches, which share the budget."""
    ensemble: bool = setting(True, "Ensemble")
    """The model averages all finalists. Off: it is the best one alone."""
    retrains: int = setting(0, "Retrainings", 0, 50)
    """Train the winner anew on this many random splits, to show how its validation score varies.
    Those patients chose the network, so this is no cross-validation: that is Folds."""


class Optimiser(Group):
    """Training"""

    optimiser: Literal["muon", "adamw", "adam", "sgd"] = setting("muon", "Optimiser")
    """How weights are updated. muon is Muon for convolutions and AdamW for the rest."""
    schedule: Literal["one-cycle", "cosine", "constant"] = setting("one-cycle", "Schedule")
    """The learning rate rises and falls (one-cycle), only falls (cosine), or stays."""
    batch_size: int | None = setting(None, "Batch size", 2, 4096)
    """Images in a step. Empty: 32, or 64 from 4,096 images up; fewer of whole scans."""
    momentum: float = setting(0.9, "Momentum", 0, 0.999)
    """SGD's momentum, or Adam's first beta."""
    weight_decay: float | None = setting(None, "Weight decay", 0, 1)
    """Keeps weights small, against overfitting. Empty: the less data, the more."""
    balance: float = setting(0.5, "Class balance", 0, 1)
    """How far each epoch favours rare classes: from 0, not at all, to 1, until all are equal. The
    loss makes up for it, so probabilities keep their meaning."""
    upsample: bool = setting(False, "Upsample classes")
    """Repeat rare classes until all are equal."""


class Augmentation(Group):
    """Augmentation"""

    rotation: float | None = setting(None, "Rotation", 0, 180)
    """Training images are turned by up to this many degrees. Empty: 20, or any angle for a
    pretrained start on images that are also flipped upside down."""
    shift: float = setting(0.1, "Shift", 0, 0.5)
    """Training images are moved by up to this share of their side."""
    shift_pixels: int | None = setting(None, "Shift in pixels", 0, 512)
    """The largest move in pixels, used in place of Shift."""
    zoom: float = setting(0.15, "Zoom", 0, 0.5)
    """0.1 scales training images by 0.9 to 1.1. Whole scans get a third of it."""
    brightness: float = setting(0.15, "Brightness", 0, 0.9)
    """Colour photographs are made lighter or darker by up to this share. Grey scans never are."""
    tint: float = setting(0.07, "Tint", 0, 0.9)
    """Each colour of a photograph is also changed by up to this share."""
    flips: Literal["auto", Flips] = setting("auto", "Flips")
    """How training images are mirrored. auto tests whether the labels depend on the side, and
    mirrors only if they do not."""
    average_flips: bool = setting(True, "Average over flips")
    """Predict from the image and its mirror images, if training mirrored."""
    copies: int | None = setting(None, "Fixed copies", 1, 100)
    """Augment once, into this many copies. Empty: anew each epoch."""


class Baselines(Group):
    """Baselines and controls"""

    model: str | None = setting(
        None,
        "Fixed network",
        pattern=f"^(start|{BASELINE_NAMES})$",
        json_schema_extra={"allowed": f"start, {BASELINE_CHOICES}"},
    )
    """Train this one network instead of searching."""
    compare: bool = setting(False, "Add baselines and controls")
    """After the search, train the baselines, a random search and the starting network."""
    baselines: Annotated[
        tuple[Annotated[str, Field(pattern=f"^({BASELINE_NAMES})$")], ...], BeforeValidator(_names)
    ] = setting(
        ("vgg8", "vgg11", "vgg16", "caclassnet", "timm:resnet18.a1_in1k"),
        "Baselines",
        max_length=20,
        json_schema_extra={"allowed": f"up to 20 of {BASELINE_CHOICES}, with commas between"},
    )
    """The networks to compare with."""
    baseline_epochs: int = setting(30, "Baseline epochs", 1, 100000)
    """For each baseline."""
    baseline_repeats: int = setting(1, "Baseline repeats", 1, 50)
    """How often each baseline is trained, to show how it varies."""
    pretrained_scaling: bool = setting(True, "Pretrained scaling")
    """A pretrained network's input is scaled by its own mean and standard deviation, not the
    data's."""
    vgg_batch_norm: bool = setting(False, "VGG batch norm")
    """Add batch normalisation after each of VGG's convolutions."""
    vgg_dropout: float = setting(0.5, "VGG dropout", 0, 0.9)
    """The share of VGG's hidden units that each step leaves out."""
    caclassnet_filters: int = setting(12, "CAclassNET filters", 1, 512)
    """In each of its five convolutions."""
    caclassnet_kernel: int = setting(12, "CAclassNET kernel", 1, 31)
    """The side of its filters, in pixels."""
    caclassnet_dense1: int = setting(64, "CAclassNET dense 1", 1, 4096)
    """Units in its first dense layer."""
    caclassnet_dense2: int = setting(32, "CAclassNET dense 2", 1, 4096)
    """Units in its second dense layer."""


class Evidence(Folding):
    """Cross-validation and simple rivals"""

    rival_columns: str | None = setting(None, "Columns to compare with", max_length=2000)
    """Columns of the sheet, such as age and sex, with commas between. A linear model of them is
    scored alone and together with the network, to show whether the scan adds anything."""


class Settings(
    Evidence,
    Baselines,
    Augmentation,
    Optimiser,
    Final,
    Evolution,
    HillClimbing,
    Pretrained,
    Search,
    Preprocessing,
    Budget,
):
    """All of them together."""


GROUPS: dict[str, type[BaseModel]] = {
    "Budget": Budget,
    str(Evidence.__doc__): Evidence,
    "Images": Preprocessing,
    **{str(group.__doc__): group for group in (Search, Pretrained, HillClimbing, Evolution)},
    **{str(group.__doc__): group for group in (Final, Optimiser, Augmentation, Baselines)},
}
