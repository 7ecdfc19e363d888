"""Whole processes, timed from outside."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

UAVCROP = (sys.executable, "-m", "uavcrop_cli", "--quiet")
# A child starts with its parent's peak memory on record, so a small process stands between.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
DECODE = """
import sys
for path in sys.argv[1:]:
    if path.endswith(".laz"):
        import laspy
        with laspy.open(path) as reader:
            for _ in reader.chunk_iterator(2_000_000):
                pass
    else:
        import rasterio
        with rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS"), rasterio.open(path) as file:
            for row in range(0, file.height, 1024):
                file.read(window=((row, min(row + 1024, file.height)), (0, file.width)))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def timed(*command: object) -> Cost:
    os.sync()  # or the last step's writing would be paid for by this one
    process = subprocess.run(
        [sys.executable, "-c", STOPWATCH, *map(str, command)], capture_output=True, text=True
    )
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed: {process.stderr[-2000:]}")
    output, _, last = process.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split()[-2:])
    return Cost(seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024), output)


def decode(*paths: Path) -> Cost:
    """Only reading the files, on every core."""
    return timed(sys.executable, "-c", DECODE, *paths)


def public_data(name: str) -> Path | None:
    folder = Path(os.environ.get("UAVCROP_DATA", "")) / name
    if not folder.is_dir():
        print(f"Skipped: UAVCROP_DATA has no {name}.")
        return None
    return folder


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
