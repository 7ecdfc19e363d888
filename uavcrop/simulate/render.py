"""What the site looks like on one date: plant cover, height, reflectance and temperature."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from uavcrop.geo.grid import Grid
from uavcrop.geo.polygons import burn
from uavcrop.simulate import phenology as season
from uavcrop.simulate.site import Site, to_terrace

VERGE, TRACK, SHED, TREE, FIRST_PLOT = range(5)
MOTTLE_CELLS = 512


@dataclass(frozen=True)
class Cover:
    """Per pixel. `kind` indexes the scene's tables."""

    kind: np.ndarray
    fraction: np.ndarray
    height_m: np.ndarray
    mottle: np.ndarray


@dataclass(frozen=True)
class Scene:
    site: Site
    flight: int
    seed: int

    @cached_property
    def kinds(self) -> dict[str, np.ndarray]:
        """A row per kind of surface. Each plot has two, for alternating strips."""
        grass = self._surface("grass", np.zeros(8))
        rows = [
            grass,
            _bare(season.TRACK, 9),
            _bare(season.ROOF, 16, 3.2),
            {
                **grass,
                "cover": _cover_for(season.TREE_NDVI[self.flight], season.SOIL, season.LEAF),
                "leaf": 0.7 * np.array(season.LEAF),
                "soil": 0.4 * np.array(season.SOIL),
            },
        ]
        lasting = np.random.default_rng([self.seed, 1]).normal(size=(len(self.site.uses), 8))
        passing = np.random.default_rng([self.seed, 2, self.flight]).normal(size=lasting.shape)
        for use, traits in zip(self.site.uses, 0.8 * lasting + 0.6 * passing, strict=True):
            if use == "yard":
                rows += [_bare(0.85 * np.array(season.TRACK), 9)] * 2
                continue
            late = use == "wheat" and season.DATES[self.flight] > season.WHEAT_UNTIL
            plants = {
                season.INTERCROP: ("strip maize", "strip legumes"),
                "wood": ("grass",) * 2,
            }.get(use, ("buckwheat" if late else use,) * 2)
            rows += [self._surface(plant, traits) for plant in plants]
        return {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}

    @cached_property
    def _mottles(self) -> np.ndarray:
        noise = np.random.default_rng([self.seed, 3]).standard_normal(
            (MOTTLE_CELLS,) * 2, np.float32
        )
        broad = cv2.GaussianBlur(noise, (0, 0), 6)
        return np.asarray(0.6 * noise + 0.7 * broad / broad.std())

    def cover(self, grid: Grid) -> Cover:
        """`grid` is north-up, in the site's metres."""
        cell, _, west, _, _, north = grid.transform[:6]
        x, y = np.meshgrid(
            np.float32(west + (np.arange(grid.width) + 0.5) * cell),
            np.float32(north - (np.arange(grid.height) + 0.5) * cell),
        )
        across = to_terrace(x, y)[1]
        near = np.flatnonzero(_near(self.site.plots, grid))
        kind = np.r_[VERGE, FIRST_PLOT + 2 * near][burn(self.site.plots[near], grid)]
        kind += (kind >= FIRST_PLOT) & (
            np.sin(across * np.float32(np.pi / season.STRIP_WIDTH_M)) > 0
        )
        for shapes, value in ((self.site.tracks, TRACK), (self.site.sheds, SHED)):
            kind[burn(shapes[_near(shapes, grid)], grid) > 0] = value
        crowns = self._crowns(x, y, grid)
        kind[crowns > 0] = TREE
        mottle = cv2.remap(
            self._mottles, x * 3, y * 3, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
        )
        cover, waves = self.kinds["cover"][kind], self.kinds["waves"][kind]
        rows = (
            np.cos(across * waves) * np.sinc(waves * np.float32(cell / (2 * np.pi))) * (waves > 0)
        )
        fraction = (cover + np.minimum(cover, 1 - cover) * (0.75 * rows + 0.22 * mottle)).clip(0, 1)
        height = np.maximum(self.kinds["height"][kind] * (1 + 0.025 * mottle), crowns)
        return Cover(kind, fraction, height, mottle)

    def reflectance(self, cover: Cover, random: np.random.Generator) -> np.ndarray:
        """float32 (6, rows, cols)."""
        shading = 1 + np.minimum(0.03 + 0.035 * cover.height_m, 0.22) * cover.mottle
        bands = np.empty((len(season.BANDS), *cover.kind.shape), np.float32)
        for band, soil, leaf in zip(bands, self.kinds["soil"].T, self.kinds["leaf"].T, strict=True):
            bare = soil[cover.kind]
            band[:] = (bare + (leaf[cover.kind] - bare) * cover.fraction) * shading
            band += 0.008 * (random.random(band.shape, np.float32) - 0.5)
        return bands

    def temperature(self, cover: Cover) -> np.ndarray:
        warmth = self.kinds["warmth"][cover.kind] - 3 * cover.fraction + 0.4 * cover.mottle
        return np.asarray(season.SOIL_CELSIUS[self.flight] + warmth)

    def _surface(self, name: str, traits: np.ndarray) -> dict[str, object]:
        """`traits` are standard normal: how this plot differs from others of its crop."""
        plant, flight = season.PLANTS[name], self.flight
        soil = np.array(season.MULCH if plant.mulched and flight < 2 else season.SOIL)
        soil = soil * (1 + 0.09 * traits[0]) * (1 + 0.035 * traits[1] * np.linspace(-1, 1, 6))
        green, infrared = plant.tint * (1 + 0.07 * traits[2:4])
        leaf = season.LEAF * np.array(
            [green**0.5, green, 1, infrared * (1 + 0.05 * traits[4]), infrared, infrared]
        )
        ndvi = plant.ndvi[flight] * (1 + 0.08 * traits[5])
        return {
            "soil": soil,
            "leaf": leaf,
            "cover": _cover_for(ndvi, soil, leaf) if plant.height_m[flight] else 0.0,
            "height": plant.height_m[flight]
            * (1 + (0.02 if name == "wheat" else 0.13) * np.clip(traits[6], -2.5, 2.5)),
            "waves": 2 * np.pi / (plant.row_spacing_m * (1 + 0.1 * traits[7]))
            if plant.row_spacing_m
            else 0.0,
            "warmth": 0.8 * traits[0],
        }

    def _crowns(self, x: np.ndarray, y: np.ndarray, grid: Grid) -> np.ndarray:
        west, south, east, north = grid.bounds
        cell, trees, crowns = grid.transform.a, self.site.trees, np.zeros(x.shape, np.float32)
        near = (np.abs(trees[:, 0] - (west + east) / 2) < (east - west) / 2 + 3) & (
            np.abs(trees[:, 1] - (south + north) / 2) < (north - south) / 2 + 3
        )
        for tree_x, tree_y, radius, height in trees[near]:
            box = tuple(
                slice(
                    max(int((middle - radius) / cell), 0), max(int((middle + radius) / cell) + 1, 0)
                )
                for middle in (north - tree_y, tree_x - west)
            )
            outward = ((x[box] - tree_x) ** 2 + (y[box] - tree_y) ** 2) / radius**2
            crowns[box] = np.maximum(
                crowns[box], np.where(outward < 1, height * (1 - 0.4 * outward), 0)
            )
        return crowns


def _near(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """By bounds alone: tiles share these shapes, and GEOS's predicates are not safe in threads."""
    boxes, (west, south, east, north) = shapely.bounds(shapes), grid.bounds
    return np.asarray(
        ((boxes[:, :2] <= (east, north)) & (boxes[:, 2:] >= (west, south))).all(axis=1)
    )


def _bare(spectrum: object, warmth: float, height: float = 0.0) -> dict[str, object]:
    return {
        "soil": spectrum,
        "leaf": season.LEAF,
        "cover": 0.0,
        "height": height,
        "waves": 0.0,
        "warmth": warmth,
    }


def _cover_for(
    ndvi: float, soil: "np.ndarray | tuple[float, ...]", leaf: "np.ndarray | tuple[float, ...]"
) -> float:
    """The share of leaf in a mix with this NDVI."""
    bare, green = (
        spectrum[5] - spectrum[2] - ndvi * (spectrum[5] + spectrum[2]) for spectrum in (soil, leaf)
    )
    return float(np.clip(bare / (bare - green), 0, 0.99))
