"""One synthetic flight of the paper's size, and one a tenth of it, from files to shapefile."""

import json
import shutil
from pathlib import Path

from benchmarks.measure import UAVCROP, decode, row, timed
from uavcrop.simulate.sample import SampleSeason, sample

HECTARES = (6, 60)


def run(folder: Path) -> None:
    for hectares in HECTARES:
        season, out = (
            sample(folder / "season", SampleSeason(hectares, 0.07, 540, [6])).path,
            folder / "out",
        )
        image, thermal, cloud = (
            next(season.glob(f"*/{name}")) for name in ("bands.tif", "thermal.tif", "cloud.laz")
        )
        if hectares == HECTARES[0]:
            timed(
                *UAVCROP, "run", season / "season.toml", "-o", folder / "warm"
            )  # compiles the kernels
        floor = decode(image, thermal, cloud)
        whole = timed(*UAVCROP, "run", season / "season.toml", "-o", out, "--json")
        print(
            f"\n{hectares} ha: decode {floor}; run {whole}; "
            f"{whole.seconds / floor.seconds:.1f} times the decode"
        )
        print("Seconds within the run:", json.loads(whole.output)["seconds"])
        stages = {
            "chm": (cloud, "-o", out / "chm.tif"),
            "farmland": (
                image,
                "--thermal",
                thermal,
                "--chm",
                out / "chm.tif",
                "--preset",
                "june",
                "-o",
                out / "mask.tif",
            ),
            "segment": (image, "--mask", out / "mask.tif", "-o", out / "parcels.gpkg"),
            "features": (image, "--parcels", out / "parcels.gpkg", "-o", out / "table.parquet"),
            "classify": (
                out / "table.parquet",
                "--samples",
                season / "samples.csv",
                "-o",
                out / "map.gpkg",
            ),
            "export": (out / "map.gpkg", "-o", out / "map.shp"),
        }
        for name, arguments in stages.items():
            row(name, timed(*UAVCROP, name, *arguments))
        for name, result in (("Parcel F1", "parcels.gpkg"), ("Accuracy", "crops.gpkg")):
            scores = json.loads(
                timed(
                    *UAVCROP, "assess", out / result, "--truth", season / "truth.gpkg", "--json"
                ).output
            )
            row(
                f"{name} against the synthetic truth",
                f"{scores.get('f1', scores['overall_accuracy']):.3f}",
            )
        shutil.rmtree(season)
        shutil.rmtree(out)
