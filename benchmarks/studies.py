"""Whole scans, other targets, cross-validation and unfamiliar scans, on the public datasets.

python -m benchmarks.studies DATA [nodules] [pet] [unfamiliar] [--photographs FOLDER]

The nodules and the unfamiliar scans are scored on test splits, so choose nothing by them.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nas_engine
from benchmarks.public_sets import SETS

TARGETS: dict[str, dict[str, Any]] = {
    "label": {},
    "spiculated,lobulated": {"task": "multi-label"},
    "rating_median": {"task": "ordinal"},
    "rating_mean": {"task": "regression"},
}
# The check is fitted to the prepared scans, so it does not depend on how long the network trains.
BRIEF: dict[str, Any] = {"epochs": 1, "flips": "none", "quiet": True}
MODALITIES, OTHERS_TRIED = ("ham", "brain", "breast", "pneumonia"), 200


def nodules(data: Path, scratch: Path, _: Path | None) -> None:
    for column, options in TARGETS.items():
        given: dict[str, Any] = options | {
            "label_column": column,
            "minutes": 2,
            "test": True,
            "quiet": True,
        }
        run = nas_engine.run_search(data / "lung-nodule-outlines.zip", scratch / column, **given)
        test, best = run.result["test"], run.result["best"]
        scores = (f"{n} {test[n]:.3f}" for n in ("auc", "brier", "kappa", "mae") if test.get(n))
        size = f"{best['parameters']:,} parameters, {run.result['seconds']:.0f} s"
        print(f"{column}: {', '.join(scores)}; {size}", flush=True)


def pet(data: Path, scratch: Path, _: Path | None) -> None:
    source = data / "sarcoma-pet-nifti.zip"
    print(
        nas_engine.run_search(source, scratch / "pet", minutes=5, folds=5, quiet=True), flush=True
    )


def unfamiliar(data: Path, scratch: Path, photographs: Path | None) -> None:
    folders = {name: SETS[name].folder(data, None) for name in MODALITIES}
    others = {name: sorted(folder.glob("*.*g"))[:OTHERS_TRIED] for name, folder in folders.items()}
    others |= {"photographs": sorted(photographs.iterdir())} if photographs else {}
    for name in ("ham", "brain", "ham-clinic"):
        run = nas_engine.train_network(
            SETS[name].folder(data, None), scratch / name, "start", **BRIEF
        )
        own = run.evaluate(test=True)
        told = [f"{own.unfamiliar} of its {own.scans:,} test scans"]
        for kind in (kind for kind in others if not name.startswith(kind)):
            refused = run.model.predict_many(others[kind], quiet=True).refused
            told.append(f"{len(refused)} of {len(others[kind])} {kind}")
        print(f"{name} refuses {'; '.join(told)}", flush=True)


PARTS: dict[str, Callable[[Path, Path, Path | None], None]] = {
    "nodules": nodules,
    "pet": pet,
    "unfamiliar": unfamiliar,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--photographs", type=Path, help="a folder of ordinary photographs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEDNAS_HOME"] = scratch
        for part in arguments.parts:
            PARTS[part](arguments.data, Path(scratch), arguments.photographs)


if __name__ == "__main__":
    main()
