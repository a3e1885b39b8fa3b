"""How long mednas takes to reach the best validation AUC of expert PyTorch, with the same network.

python -m benchmarks.time_to_accuracy DATA     DATA is the folder of public datasets

The expert trains for one cycle, and is timed to its best epoch. mednas trains cycles of rising
length, each from the start, and the first that gets there counts.
"""

import sys
import tempfile
import time
from pathlib import Path
from random import Random

import torch

from benchmarks import expert, plain
from benchmarks.training_speed import own_trial
from nas_engine.data.importing.dataset import read_dataset
from nas_engine.data.preparing.store import Store, prepare
from nas_engine.search.problem import Problem, Space
from nas_engine.search.strategies import settle_on, strategy_of
from nas_engine.search.workspace import Workspace
from nas_engine.settings.presets import resolve
from nas_engine.training.device import open_device

ALIKE = {"flips": "horizontal", "rotation": 20, "model": "start"}
SCRATCH = ALIKE | {"pretrained": False, "batch_size": 32}
# The data, the settings, and the expert's epochs.
ROWS = {
    "MobileNetV3, 96 px": ("brain-mri.zip", ALIKE | {"image_size": 96, "batch_size": 32}, 6),
    "from scratch, 64 px": ("brain-mri.zip", SCRATCH | {"image_size": 64}, 12),
    "3D": ("lung-nodule-outlines.zip", SCRATCH | {"image_size": 32, "scan_slices": 32}, 12),
}
SHARES_OF_ITS_EPOCHS = (1 / 6, 1 / 3, 1 / 2, 1)


def compare(source: Path, overrides: dict, epochs: int, folder: Path) -> str:
    manifest, workspace = read_dataset(source), Workspace(folder / "store", folder)
    settings = settle_on(resolve("auto", overrides | {"search_epochs": epochs}), manifest)
    prepare(source, manifest, settings, workspace.store)
    space = Space(settings, Problem.of(manifest.summary(), settings))
    net = (
        space.start_layers()
        if settings.whole_scans
        else strategy_of(settings).start(space, Random(0))
    )
    rate = settings.trunk_rate if net.published_weights else settings.final_rate
    plain.network(net)  # so that neither pays for importing timm
    torch.manual_seed(0)
    began = time.perf_counter()
    run = expert.epochs(net, settings, Store(workspace.store), rate, folder / "expert.pt")
    best, sooner = max((auc, began - time.perf_counter()) for auc in run)
    told = f"expert {best:.4f} after {-sooner:.1f} s; mednas"
    for share in SHARES_OF_ITS_EPOCHS:
        found = own_trial(net, settings, workspace, open_device(), round(share * epochs), rate)
        told += f" {found.val.auc:.4f} after {found.seconds:.1f} s,"
        if (found.val.auc or 0) >= best:
            return f"{told} {found.seconds / -sooner:.2f} of the time"
    return f"{told} not reached"


def main() -> None:
    print(open_device())
    for title, (file, overrides, epochs) in ROWS.items():
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"{title}: {compare(Path(sys.argv[1], file), overrides, epochs, Path(scratch))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
