"""One synthetic flight of the paper's size from files to report, against only decoding its files.

These environment variables choose what is done:

    UAVCROP_FLIGHT_HECTARES   sizes, such as 6,60                      default: 60
    UAVCROP_FLIGHT_RUNS       any of default,fast,no-bfloat16          default: all
    UAVCROP_FLIGHT_FOLDER     where the flights are kept between uses  default: build/flights
    UAVCROP_FLIGHT_WARM_UP    0 if the kernels are compiled already    default: 1
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks.measure import UAVCROP, decode, row, timed
from uavcrop.runtime.devices import NO_BFLOAT16_VARIABLE, fast_dtype
from uavcrop.simulate.options import SampleSeason
from uavcrop.simulate.sample import sample

PIXEL_M = 0.07
POINTS_PER_M2 = 540
JUNE = (6,)
WARM_UP = SampleSeason(hectares=2, res_m=0.2, density=60, months=JUNE)
NO_BFLOAT16 = "no-bfloat16"
METHOD_OF_RUN = {"default": "sam", "fast": "fast", NO_BFLOAT16: "sam"}


@dataclass(frozen=True)
class Watched:
    """What one `run` cost."""

    seconds: float
    """In all, with Python's start."""
    steps: dict[str, float]
    """The seconds of each step."""
    peaks: dict[str, float]
    """The most gigabytes in memory during each step, and before the first."""


def run(folder: Path) -> None:
    """Print each run's time over that of decoding, then its steps and its scores.

    Args:
        folder: An empty folder to work in.
    """
    names = _chosen_runs()
    if os.environ.get("UAVCROP_FLIGHT_WARM_UP") != "0":
        small = sample(folder / "small", WARM_UP).path
        for method in {METHOD_OF_RUN[name] for name in names}:
            timed(*UAVCROP, "run", _season_file(small, method), "-o", folder / method)

    for hectares in os.environ.get("UAVCROP_FLIGHT_HECTARES", "60").split(","):
        flight = _kept_flight(float(hectares))
        before = decode(*flight.glob("*/*"))
        for name in names:
            out = folder / "out"
            cost = _watched_run(_season_file(flight, METHOD_OF_RUN[name]), out, name)
            # A shared machine's pace drifts, so the decoding is timed on both sides of the run.
            after = decode(*flight.glob("*/*"))
            ratio = cost.seconds / statistics.mean([before.seconds, after.seconds])
            print(
                f"\n{hectares} ha, {name}: {cost.seconds:.0f} s, "
                f"{max(cost.peaks.values()):.2f} GB, {ratio:.2f} times the decoding "
                f"({before.seconds:.0f} s before, {after.seconds:.0f} s after)"
            )
            before = after
            for step, seconds in cost.steps.items():
                peak = f"{cost.peaks[step]:.2f} GB" if step in cost.peaks else ""
                row(step, f"{seconds:.1f} s", peak)
            row(
                "Start, checks and the rest", f"{cost.seconds - sum(cost.steps.values()):.1f} s", ""
            )
            _print_scores(out, flight / "truth.gpkg")
            shutil.rmtree(out)


def _chosen_runs() -> list[str]:
    names = os.environ.get("UAVCROP_FLIGHT_RUNS", ",".join(METHOD_OF_RUN)).split(",")
    if not set(names) <= set(METHOD_OF_RUN):
        sys.exit(f"UAVCROP_FLIGHT_RUNS takes any of {','.join(METHOD_OF_RUN)}.")
    has_bfloat16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
    if NO_BFLOAT16 in names and "default" in names and not has_bfloat16:
        print("This processor has no bfloat16, so the default run is also the one without it.")
        names.remove(NO_BFLOAT16)
    return names


def _kept_flight(hectares: float) -> Path:
    """The flight's folder. It is simulated only if it is not there."""
    folder = Path(os.environ.get("UAVCROP_FLIGHT_FOLDER", "build/flights")) / f"{hectares:g}ha"
    if not (folder / "truth.gpkg").exists():
        sample(folder, SampleSeason(hectares, PIXEL_M, POINTS_PER_M2, JUNE), overwrite=True)
    return folder


def _season_file(flight: Path, method: str) -> Path:
    """A copy of the flight's season file that names a method for the parcels."""
    text = (flight / "season.toml").read_text("utf-8")
    path = flight / f"{method}.toml"
    path.write_text(text.replace("\n[parcels]\n", f'\n[parcels]\nmethod = "{method}"\n'), "utf-8")
    return path


def _print_scores(out: Path, truth: Path) -> None:
    for score, result in (("f1", "*/parcels.gpkg"), ("overall_accuracy", "crops.shp")):
        arguments = (*out.glob(result), "--truth", truth, "--json")
        scores = json.loads(timed(*UAVCROP, "assess", *arguments).output)
        row(f"{score} against the synthetic truth", f"{scores[score]:.3f}", "")


def _watched_run(season: Path, out: Path, name: str) -> Watched:
    """Needs Linux's /proc."""
    command = [sys.executable, "-m", "uavcrop_cli", "run", season, "-o", out, "--json"]
    environment = {**os.environ, NO_BFLOAT16_VARIABLE: str(int(name == NO_BFLOAT16))}
    os.sync()  # or the last run's writing would be paid for by this one
    start = time.perf_counter()
    step = "start"
    peaks = {}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        files = Path("/proc", str(process.pid))
        for line in process.stderr:  # each step announces itself; other messages end in a stop
            peak = re.search(r"VmHWM:\s+(\d+)", (files / "status").read_text())
            if peak:
                peaks[step] = int(peak[1]) * 1024 / 1e9
            if peak and not line.rstrip().endswith("."):
                step = line.strip()
                (files / "clear_refs").write_text("5")
        summary = process.stdout.read()
    if process.returncode:
        raise RuntimeError(f"The run failed: {line}")
    return Watched(time.perf_counter() - start, json.loads(summary)["seconds"], peaks)
