"""A tile's regions and their borders, as sums that add up when regions join."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array

CELL_PX = 4
"""SAM draws on cells of this many pixels a side. What lies in a region is summed on them too."""

Sums = dict[str, np.ndarray]
"""By name. The first axis runs over the regions, or over the borders."""


@dataclass(frozen=True)
class Regions:
    """A graph of regions. Region 0 stands for all land where no parcel may lie."""

    inside: Sums
    """Over each region's pixels. `pixels` counts them."""
    pairs: np.ndarray
    """(borders, 2): the two regions that meet, the lower number first."""
    along: Sums
    """Along each border. `pixels` is its length."""

    @classmethod
    def of(
        cls, labels: np.ndarray, cells: Mapping[str, np.ndarray], lines: Mapping[str, np.ndarray]
    ) -> Regions:
        """The regions of a label image.

        Args:
            labels: int32 (rows, cols).
            cells: Layers (layers, rows, cols) of cells, to sum within each region.
            lines: Layers (layers, rows, cols) of pixels, to sum along each border.
        """
        count = int(labels.max()) + 1
        rows, cols = np.ogrid[: labels.shape[0], : labels.shape[1]]
        cell_of = rows // CELL_PX * (labels.shape[1] // CELL_PX) + cols // CELL_PX
        ones = np.ones(labels.size, np.float32)
        in_cells = csr_array((ones, (labels.ravel(), cell_of.ravel())))
        inside = {
            name: in_cells @ layers.reshape(len(layers), in_cells.shape[1]).T
            for name, layers in cells.items()
        }
        inside["pixels"] = in_cells.sum(axis=1)

        padded = np.pad(labels, 1)  # so that the tile's edge is a border too
        above = np.nonzero(padded[:-1, 1:-1] != padded[1:, 1:-1])
        left = np.nonzero(padded[1:-1, :-1] != padded[1:-1, 1:])
        rows, cols = np.concatenate([above, left], axis=1)
        before = np.append(padded[:-1, 1:-1][above], padded[1:-1, :-1][left])
        pairs = np.column_stack([before, padded[rows + 1, cols + 1]])
        place = rows.clip(max=labels.shape[0] - 1), cols.clip(max=labels.shape[1] - 1)
        along = {name: layers[:, *place].T for name, layers in lines.items()}
        along["pixels"] = np.ones(len(pairs))
        along["moments"] = np.column_stack([cols, rows, cols**2, rows**2, cols * rows]).astype(
            float
        )
        return cls(inside, pairs, along).joined(np.arange(count))

    def __len__(self) -> int:
        return len(self.areas)

    @property
    def areas(self) -> np.ndarray:
        """Of each region, in pixels. It is at least 1, so that it can be divided by."""
        return np.maximum(self.inside["pixels"], 1)

    @property
    def perimeters(self) -> np.ndarray:
        """Of each region, in pixels. It is at least 1."""
        lengths = self.along["pixels"].repeat(2)
        return np.maximum(np.bincount(self.pairs.ravel(), lengths, len(self)), 1)

    def mean_inside(self, name: str) -> np.ndarray:
        """(regions, layers): the means of the layers of that `name`."""
        return np.asarray(self.inside[name] / self.areas[:, None])

    def mean_along(self, name: str) -> np.ndarray:
        """(borders, layers): the means of the layers of that `name`."""
        return np.asarray(self.along[name] / self.along["pixels"][:, None])

    def joined(self, owners: np.ndarray) -> Regions:
        """The regions once each has become part of the one that `owners` numbers for it."""
        count = int(owners.max()) + 1
        low, high = np.sort(owners[self.pairs], axis=1).T.astype(np.int64)
        remains = np.flatnonzero(low != high)
        codes, border_of = np.unique((low * count + high)[remains], return_inverse=True)
        return Regions(
            _added(self.inside, owners, np.arange(len(self)), count),
            np.column_stack(np.divmod(codes, count)),
            _added(self.along, border_of, remains, len(codes)),
        )


def on_cells(layers: np.ndarray) -> np.ndarray:
    """The means of float32 `layers` (layers, rows, cols) in each cell."""
    scale = {"fx": 1 / CELL_PX, "fy": 1 / CELL_PX, "interpolation": cv2.INTER_AREA}
    return np.array([cv2.resize(layer, None, **scale) for layer in layers])


def _added(sums: Sums, groups: np.ndarray, members: np.ndarray, count: int) -> Sums:
    shape = (count, len(sums["pixels"]))
    adding = csr_array((np.ones(len(groups), np.float32), (groups, members)), shape)
    return {name: adding @ values for name, values in sums.items()}
