"""A real wheat trial from its files to a workbook, by the commands of docs/trials.md."""

import re
import shlex
import subprocess
from pathlib import Path

import geopandas as gpd
import pandas as pd

from benchmarks.measure import UAVCROP, public_data, row

PAGE = Path(__file__).parent.parent / "docs" / "trials.md"
DATE_IN_NAME = re.compile(r"(\d{4})_.*_(\d\d-\d\d)_")


def run(folder: Path) -> None:
    """Print how the workbook agrees with FIELDimageR and with a ruler. Files go in `folder`."""
    trial = public_data("wheat-trial")
    if not trial:
        return
    page = PAGE.read_text("utf-8")
    [season_file] = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    commands = [shlex.split(line)[1:] for line in script.replace("\\\n", "").splitlines()]
    lay_out, *others = commands

    for name in ("Plots from grid", "The delivered plots"):
        place = folder / name
        put_files(trial.resolve(), place)
        (place / "trial.toml").write_text(season_file, "utf-8")
        if name == "Plots from grid":
            subprocess.run([*UAVCROP, *lay_out], cwd=place, check=True, stdout=subprocess.DEVNULL)
        else:
            plots = gpd.read_file(trial / "plots.shp").set_crs(32614, allow_override=True)
            plots.to_file(place / "plots.gpkg")
        for command in others:
            subprocess.run([*UAVCROP, *command], cwd=place, check=True, stdout=subprocess.DEVNULL)
        print(f"\n{name}\n")
        compare(pd.read_excel(place / "out" / "series.xlsx"), trial)


def put_files(trial: Path, place: Path) -> None:
    """Link each flight of the `trial` into a folder in `place`, and write its field book there."""
    for kind, name in (("5band", "bands.tif"), ("DSM", "dsm.tif")):
        for file in (trial / kind).glob("*.tif"):
            flight = place / date_in(file.name)
            flight.mkdir(parents=True, exist_ok=True)
            (flight / name).symlink_to(file)
    book = gpd.read_file(trial / "plots.shp", ignore_geometry=True)
    book.to_csv(place / "field-book.csv", index=False)


def date_in(name: str) -> str:
    """The date in the `name` of one of the trial's files."""
    year, day = DATE_IN_NAME.findall(name)[0]
    return f"{year}-{day}"


def compare(series: pd.DataFrame, trial: Path) -> None:
    """Print each date of the `series` against the values that came with the `trial`."""
    theirs = pd.read_csv(trial / "fieldimager.csv")
    theirs["flight_date"] = pd.to_datetime(theirs["Date"].map(date_in))
    both = series.merge(theirs, on=["PLOT", "flight_date"], validate="one_to_one")
    row("Flight", "NDVI: mean difference", "Largest", "Plots within 0.01", "Cover: r", "Mean cover")
    for date, plots in both.groupby("flight_date"):
        # Their NDVI takes band 3 for red. It is blue, since bands 1 to 3 show ripe wheat as gold.
        differences = (plots["bndvi"] - plots["NDVI"]).abs()
        row(
            date.date(),
            f"{differences.mean():.3f}",
            f"{differences.max():.3f}",
            f"{(differences <= 0.01).sum()} of {len(plots)}",
            f"{plots['cover'].corr(plots['Canopy']):.2f}",
            f"{plots['cover'].mean():.2f} against {plots['Canopy'].mean():.2f}",
        )

    last = both[both["flight_date"] == both["flight_date"].max()]
    correlation = last["extra_height_p90"].corr(last["HT"])
    print(f"\nHeight of the last flight against the ruler: r {correlation:.3f}")
