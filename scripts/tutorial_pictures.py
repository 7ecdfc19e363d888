"""Follow the tutorial in a folder, and draw its pictures from the results: `make pictures`.

It needs Chromium for the picture of the report.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import rasterio
from matplotlib.axes import Axes
from PIL import Image
from playwright.sync_api import sync_playwright

from uavcrop import api
from uavcrop.drawing.backdrop import backdrop

DOCS = Path(__file__).parent.parent / "docs"
PICTURES = DOCS / "pictures"
JUNE = "2022-06-14"
PANEL_INCHES = 4
DPI = 100
QUALITY = 80


def follow_tutorial(folder: Path) -> None:
    page = (DOCS / "tutorial.md").read_text("utf-8")
    (folder / "visit.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": search_path}
    subprocess.run(["bash", "-euxc", commands], cwd=folder, env=environment, check=True)


def panels(*titles: str, inches: float = PANEL_INCHES) -> list[Axes]:
    size = (inches * len(titles), inches)
    _, axes = plt.subplots(1, len(titles), figsize=size, layout="constrained", squeeze=False)
    for panel, title in zip(axes[0], titles, strict=True):
        panel.set_title(title)
        panel.set_axis_off()
    return list(axes[0])


def save(name: str) -> None:
    plt.savefig(PICTURES / f"{name}.jpg", dpi=DPI, pil_kwargs={"quality": QUALITY})
    plt.close()


def show_flight(panel: Axes, folder: Path, date: str) -> None:
    pixels, grid = backdrop(api.open_image(folder / "season" / date / "bands.tif"))
    west, south, east, north = grid.bounds_in(grid.crs)
    panel.imshow(pixels, extent=(west, east, south, north))


def read_band(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return np.asarray(file.read(1, masked=True).astype(float).filled(np.nan))


def draw_flights(folder: Path) -> None:
    dates = ("2022-04-30", JUNE, "2022-08-15")
    for panel, date in zip(panels(*dates), dates, strict=True):
        show_flight(panel, folder, date)
    save("flights")


def draw_stages(folder: Path) -> None:
    june = folder / "out" / JUNE
    height, mask, parcels = panels("Canopy height", "Farmland, in white", "Parcels")
    shown = height.imshow(read_band(june / "chm.tif"), vmin=0, vmax=1.5)
    plt.colorbar(shown, ax=height, label="metres", shrink=0.7, extend="max")
    mask.imshow(read_band(june / "mask.tif"), cmap="gray")
    show_flight(parcels, folder, JUNE)
    gpd.read_file(june / "parcels.gpkg").boundary.plot(ax=parcels, color="yellow", linewidth=0.7)
    save("stages")


def draw_survey(folder: Path) -> None:
    (panel,) = panels("Kinds of parcel, and the walk", inches=6)
    # The run with samples has moved the kinds aside.
    kinds = gpd.read_file(folder / "out" / "earlier-results" / "kinds.gpkg")
    kinds.plot("kind", ax=panel, cmap="Set3", edgecolor="white")
    visits = pd.read_csv(folder / "season" / "visits.csv").drop_duplicates("stop")
    stops = gpd.GeoSeries.from_xy(visits["longitude"], visits["latitude"], crs=4326)
    stops = stops.to_crs(kinds.crs)
    panel.plot(stops.x, stops.y, "o-", color="black", linewidth=0.8, markersize=4)
    save("survey")


def draw_maps(folder: Path) -> None:
    maps = [
        Image.open(folder / "out" / date / "crops.png") for date in ("2022-04-30", "2022-08-15")
    ]
    size = (sum(page.width for page in maps), max(page.height for page in maps))
    both = Image.new("RGB", size, "white")
    both.paste(maps[0], (0, 0))
    both.paste(maps[1], (maps[0].width, 0))
    both.thumbnail((1600, 1600))
    both.save(PICTURES / "maps.jpg", quality=QUALITY)


def draw_confidence(folder: Path) -> None:
    (panel,) = panels("Confidence. Visited parcels are grey.", inches=6)
    crops = gpd.read_file(folder / "out" / "crops.gpkg")
    was_visited = crops["crop_source"] == "observed"
    crops[was_visited].plot(ax=panel, color="lightgrey", edgecolor="white")
    crops[~was_visited].plot(
        "confidence", ax=panel, vmin=0, vmax=1, legend=True, legend_kwds={"shrink": 0.6}
    )
    save("confidence")


def draw_areas(folder: Path) -> None:
    scores = api.assess(folder / "out" / "crops.gpkg", folder / "check.csv").scores
    areas = pd.DataFrame(scores["areas"]).set_index("crop").sort_values("area_ha")
    _, panel = plt.subplots(figsize=(7, 3.5), layout="constrained")
    panel.barh(areas.index, areas["area_ha"], color="lightgrey", label="On the map")
    adjusted = areas["adjusted_ha"]
    reach = [adjusted - areas["adjusted_low_ha"], areas["adjusted_high_ha"] - adjusted]
    label = "Adjusted, with its 95% interval"
    panel.errorbar(adjusted, areas.index, xerr=reach, fmt="o", color="black", label=label)
    panel.set_xlabel("hectares")
    panel.legend(loc="lower right")
    save("areas")


def photograph_report(folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.goto((folder / "out" / "report.html").as_uri())
        page.screenshot(path=PICTURES / "report.jpg", quality=QUALITY)


def draw_all(folder: Path) -> None:
    PICTURES.mkdir(exist_ok=True)
    draw_flights(folder)
    draw_stages(folder)
    draw_survey(folder)
    draw_maps(folder)
    draw_confidence(folder)
    draw_areas(folder)
    photograph_report(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="uavcrop-tutorial-") as temporary:
        follow_tutorial(Path(temporary))
        draw_all(Path(temporary))
