"""Peak memory and time of a search on many large CT volumes, which are generated.

python -m benchmarks.large_volumes [COUNT]     default: 300, each of 512×512×300
"""

import gzip
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.stages_local import measure

SHAPE, VOXEL_MM = (512, 512, 300), (0.7, 0.7, 1.25)
OWN_SLICES = 30


def generate(folder: Path, count: int) -> None:
    """A body with a nodule or none. A gzip file may be several, so most slices are packed once."""
    across, down = np.ogrid[-1 : 1 : SHAPE[0] * 1j, -1 : 1 : SHAPE[1] * 1j]
    body = np.where(np.hypot(across / 0.8, down / 0.6) < 1, 40, -1000).astype(np.int16)
    header = nibabel.Nifti1Image(
        np.broadcast_to(body[..., None], SHAPE), np.diag([*VOXEL_MM, 1])
    ).header
    header["vox_offset"] = 352
    half = gzip.compress(body.tobytes() * ((SHAPE[2] - OWN_SLICES) // 2), 6)
    for number in range(count):
        row, column = np.random.default_rng(number).uniform(-0.3, 0.3, 2)
        spot = np.hypot(across - row, down - column) < 0.06 + 0.08 * (number % 2)
        own = np.where(spot, 300 + number, body).astype(np.int16).tobytes() * OWN_SLICES
        (path := folder / ("small", "large")[number % 2] / f"{number}.nii.gz").parent.mkdir(
            0o777, True, True
        )
        path.write_bytes(
            gzip.compress(header.binaryblock + bytes(4)) + half + gzip.compress(own, 1) + half
        )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch, "data"), count)
        search = "search data --out run --trials 2 --set units=HU --set pretrained=false"
        epochs = [f"--set={stage}_epochs=2" for stage in ("start", "search", "final")]
        code = "from webapp.cli import main; main()"
        seconds, peak = measure(code, [*search.split(), *epochs], Path(scratch))
    print(f"{count} volumes of {'×'.join(map(str, SHAPE))}: {seconds:.0f} s, peak {peak:,.0f} MB")


if __name__ == "__main__":
    main()
