"""Fit the scorers that weigh the cues of `segment`. The boundary network's card has the command.

A network is surer on scenes that it has learnt from than it will be on a user's. So each scene is
looked at by a network that has not learnt from it.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from sklearn.linear_model import LogisticRegression

from scripts.train_boundaries import read_fields, site_of
from uavcrop.geo.overlapping import Tile, tiles_with_cores
from uavcrop.io.imagery.image import open_image
from uavcrop.learning.checkpoints import read_description
from uavcrop.parcels.boundaries.cues import Cues, border_cues
from uavcrop.parcels.boundaries.examples import UNSURE
from uavcrop.parcels.boundaries.fields import (
    Round,
    Sight,
    cut_finely,
    parcel_cues,
    rounds_of_joining,
)
from uavcrop.parcels.boundaries.network import NetworkConfig
from uavcrop.parcels.boundaries.regions import Regions
from uavcrop.parcels.boundaries.scorers import Scorer, Scorers
from uavcrop.parcels.delineate import MIN_OVERLAP_PX
from uavcrop.parcels.job import MIN_AREA_PX, Job
from uavcrop.parcels.options import MIN_BOUNDARY, TILE_PX, SegmentOptions
from uavcrop.parcels.segmenters import segmenter_for
from uavcrop.parcels.tiles import read_tile

CLOSE_UP_ZOOM = 2.9
CLOSE_UP_UP_TO_M = 1.0
CLOSE_UP_ONE_IN = 5  # those with most farmland are taken
PASSES = 3  # each fits the borders that the scorer before it came to judge
FIRST_SCORER = Scorer(0, {"boundary": 1})
PURE_SHARE = 0.7  # a region speaks for a field only if this much of it lies there
RIDGE = 0.002  # on standardised cues, against a mean loss
SAM_CUE = "SAM"


class Example(NamedTuple):
    """A tile's basins. Their `truth` has a column for unsure land, other land and each field."""

    site: str
    regions: Regions


def examples_of(image: Path, network: Path) -> Iterator[dict[str, Example]]:
    """Each tile of a scene, and some close-ups of it, as each method sees them."""
    options = SegmentOptions(network=network)
    job = Job.plan(open_image(image), (), options)
    fields = read_fields(image)
    for place in tiles_with_cores(job.grid.window, TILE_PX, MIN_OVERLAP_PX):
        yield from _examples_at(job, place, fields, site_of(image))

    # A drone's tile often shows a few large fields, in all their detail.
    if job.grid.pixel_m <= CLOSE_UP_UP_TO_M and site_of(image) != "simulated":
        job = Job.plan(job.image, (), replace(options, res_m=job.grid.pixel_m / CLOSE_UP_ZOOM))
        places = tiles_with_cores(job.grid.window, TILE_PX, min_overlap_px=0)
        places.sort(key=lambda place: -(_truth_at(job, place, fields) > 0).mean())
        for place in places[: len(places) // CLOSE_UP_ONE_IN]:
            yield from _examples_at(job, place, fields, "close-ups")


def _examples_at(
    job: Job, place: Tile, fields: np.ndarray, site: str
) -> Iterator[dict[str, Example]]:
    tile = read_tile(job, place)
    if tile is None:
        return
    truth = _truth_at(job, place, fields)
    (sight,) = segmenter_for(job.options).look([tile], None)
    examples = {}
    for method, seen in {"sam": sight, "fast": Sight.without_sam(sight.evidence)}.items():
        labels, regions = cut_finely(tile, seen)
        cells = (labels.ravel(), truth.ravel() - UNSURE)
        counts = coo_array((np.ones(labels.size), cells), (len(regions), truth.max() + 3))
        inside = {**regions.inside, "truth": counts.toarray()}
        examples[method] = Example(site, replace(regions, inside=inside))
    yield examples


def fit_scorers(examples: Sequence[Example], *, with_sam: bool) -> Scorers:
    """The three scorers of a method."""
    border = FIRST_SCORER
    tables = []
    for _ in range(PASSES):
        rounds = [list(rounds_of_joining(each.regions, border, MIN_BOUNDARY)) for each in examples]
        tables.append(_table(examples, rounds, _border_rows))
        border = _fitted(pd.concat(tables[-2:]), with_sam=with_sam)
    lasts = [list(rounds_of_joining(each.regions, border, MIN_BOUNDARY))[-1:] for each in examples]
    farmland = _fitted(_table(examples, lasts, _farmland_rows), with_sam=with_sam)
    quality = _fitted(_table(examples, lasts, _quality_rows), with_sam=with_sam)
    return Scorers(border, farmland, quality)


def _truth_at(job: Job, place: Tile, fields: np.ndarray) -> np.ndarray:
    own = job.image.grid
    tile = job.grid.part(place.window)
    matrix = np.reshape((~own.transform @ tile.transform)[:6], (2, 3))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(fields, matrix, tile.shape, flags=flags, borderValue=UNSURE)


def _rows(cues: Cues, answers: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(cues).assign(answer=answers, weight=weights)[weights > 0]


def _border_rows(state: Round) -> pd.DataFrame:
    """Where two pieces of other land meet, either answer is right."""
    regions = state.regions
    shares = regions.mean_inside("truth")[:, 1:]
    owners = shares.argmax(axis=1)[regions.pairs]
    is_pure = shares.max(axis=1) >= PURE_SHARE
    is_pure[0] = False
    counts = is_pure[regions.pairs].all(axis=1) & owners.any(axis=1)
    weights = counts * np.sqrt(regions.areas[regions.pairs].min(axis=1))
    return _rows(border_cues(regions), owners[:, 0] != owners[:, 1], weights)


def _is_judged(regions: Regions) -> np.ndarray:
    is_judged = (regions.mean_inside("truth")[:, 0] < 0.5) & (regions.areas >= MIN_AREA_PX)
    is_judged[0] = False
    return is_judged


def _farmland_rows(last: Round) -> pd.DataFrame:
    truth = last.regions.inside["truth"]
    weights = _is_judged(last.regions) * np.sqrt(last.regions.areas)
    cues = parcel_cues(last)
    del cues["join"], cues["faintest border"]  # so that --min-boundary has no say in it
    return _rows(cues, truth[:, 2:].sum(axis=1) > truth[:, 1], weights)


def _quality_rows(last: Round) -> pd.DataFrame:
    """A parcel is right if its IoU with a field is above one half."""
    known = last.regions.inside["truth"][:, 1:]
    shared = known[:, 1:]
    unions = known.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    return _rows(parcel_cues(last), (2 * shared > unions).any(axis=1), _is_judged(last.regions))


def _table(
    examples: Sequence[Example],
    rounds: Sequence[Sequence[Round]],
    rows_of: Callable[[Round], pd.DataFrame],
) -> pd.DataFrame:
    """Each row once, however many rounds it lasted. A small site counts for more than its share."""
    tables = [
        pd.concat(map(rows_of, states)).drop_duplicates().assign(site=example.site)
        for example, states in zip(examples, rounds, strict=True)
    ]
    table = pd.concat(tables, ignore_index=True).astype({"weight": float})
    table["weight"] /= table.groupby("site")["weight"].transform("sum") ** 0.75
    return table.drop(columns="site")


def _fitted(table: pd.DataFrame, *, with_sam: bool) -> Scorer:
    names = [name for name in table.columns[:-2] if with_sam or not name.startswith(SAM_CUE)]
    cues = table[names]
    mean, spread = cues.mean(), cues.std()
    model = LogisticRegression(C=1 / RIDGE, max_iter=1000)
    model.fit((cues - mean) / spread, table["answer"], table["weight"] / table["weight"].sum())
    weights = model.coef_[0] / spread
    return Scorer(round(model.intercept_[0] - weights @ mean, 3), weights.round(3).to_dict())


def unseen_by(networks: Sequence[Path], images: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each of the `images`, with the first of the `networks` that has not learnt from it."""
    learnt = {
        network: read_description(network, NetworkConfig)[1]["scenes"] for network in networks
    }
    for image in images:
        if unseen := [network for network in networks if image.stem not in learnt[network]]:
            yield image, unseen[0]


def write_scorers(tiles: Sequence[dict[str, Example]], output: Path) -> None:
    """Fit the scorers of both methods to the `tiles`, and write them to the `output`."""
    stored = {}
    for method in ("sam", "fast"):
        scorers = fit_scorers([tile[method] for tile in tiles], with_sam=method == "sam")
        stored[method] = {question: asdict(each) for question, each in scorers._asdict().items()}
    output.write_text(json.dumps(stored, indent=1) + "\n")


def main() -> None:
    """Write the file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--networks", type=Path, nargs="+", required=True)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    images = [image for folder in arguments.datasets for image in sorted(folder.glob("img/*.jpg"))]
    pairs = unseen_by(arguments.networks, images)
    write_scorers([tile for pair in pairs for tile in examples_of(*pair)], arguments.output)


if __name__ == "__main__":
    main()
