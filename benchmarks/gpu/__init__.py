"""A GPU against the processor and against stock SAM: speed, and how far the results differ.

SAM's weights are random and images are synthetic, so it needs no download and no GDAL.
"""

from pathlib import Path

import torch

from benchmarks.gpu import features, sam, tiles
from uavcrop.runtime.devices import pick_device

PARTS = (
    sam.compare_encoders,
    sam.compare_decoders,
    sam.compare_batches,
    sam.compare_sam2,
    tiles.compare_boundaries,
    tiles.compare_tiles,
    features.compare_features,
    sam.run_out_of_memory,
)


def run(folder: Path) -> None:
    """Print a table for each part.

    Args:
        folder: Not used.
    """
    gpu = pick_device("mps" if torch.backends.mps.is_available() else "auto")
    if gpu.type == "cpu":
        print("Skipped: torch finds no GPU that it can run.")
        return
    name = torch.cuda.get_device_name(gpu) if gpu.type == "cuda" else "Apple's GPU"
    print(f"{name}, torch {torch.__version__}, {torch.get_num_threads()} processor threads\n")
    with torch.no_grad():
        for part in PARTS:
            part(gpu)
            print()
