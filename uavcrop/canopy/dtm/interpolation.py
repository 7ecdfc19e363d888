"""Fill the voids in a surface from the cells around them."""

from contextlib import suppress

import cv2
import numpy as np

from uavcrop.runtime.compiled import kernel

# Enough to continue a plane across a hole of 150 cells to within 2 cm, as a test checks.
CYCLES = 6
SWEEPS = 3


def fill_voids(surface: np.ndarray) -> np.ndarray:
    """Stretch a membrane over the gaps, which continues a slope across a hole.

    This is Laplace's equation, solved by multigrid so that the time is linear whatever the size
    of the holes.

    Args:
        surface: Heights in any unit, with NaN in the gaps.
    """
    known = np.isfinite(surface)
    surface = surface.astype(np.float32)
    if known.all() or not known.any():
        return surface
    filled = _first_guess(surface)
    for _ in range(CYCLES):
        _cycle(filled, known, np.zeros_like(filled))
    return filled


def from_other_cells(surface: np.ndarray) -> np.ndarray:
    """Each cell's height as interpolated from the others, so that no cell vouches for itself.

    Each colour of a chessboard is interpolated from the other colour.

    Args:
        surface: Heights in any unit, with NaN in the gaps.
    """
    height, width = surface.shape
    rows, cols = np.ogrid[:height, :width]
    is_black = (rows + cols) % 2 == 0
    from_white = fill_voids(np.where(is_black, np.nan, surface))
    from_black = fill_voids(np.where(is_black, surface, np.nan))
    return np.where(is_black, from_white, from_black)


def fill_voids_by_tin(surface: np.ndarray) -> np.ndarray:
    """Interpolate on triangles between the cells that border a gap, and by membrane beyond them.

    Args:
        surface: Heights in any unit, with NaN in the gaps.
    """
    from scipy.interpolate import LinearNDInterpolator
    from scipy.spatial import QhullError

    gaps = np.isnan(surface)
    near_gaps = cv2.dilate(gaps.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    rim = near_gaps & ~gaps
    filled = surface.copy()
    with suppress(QhullError, ValueError):  # no gap, or too few cells for a triangle
        triangles = LinearNDInterpolator(np.argwhere(rim), surface[rim])
        filled[gaps] = triangles(np.argwhere(gaps))
    return fill_voids(filled)


def _first_guess(surface: np.ndarray) -> np.ndarray:
    """Fill the gaps from ever coarser means of the known cells."""
    known = np.isfinite(surface)
    if known.all():
        return surface
    with np.errstate(invalid="ignore"):
        coarse = _block_sums(np.where(known, surface, 0)) / _block_sums(known.astype(np.float32))
    guess = np.where(known, surface, _doubled(_first_guess(coarse), surface.shape))
    _relax(guess, known, np.zeros_like(guess))
    return guess


def _cycle(values: np.ndarray, fixed: np.ndarray, load: np.ndarray) -> None:
    """One V-cycle in place: smooth, correct what is left on a coarser grid, and smooth again."""
    residual = _relax(values, fixed, load)
    coarse_fixed = _block_sums(fixed.astype(np.float32)) > 0
    if min(values.shape) > 2 and not coarse_fixed.all():
        correction = np.zeros(coarse_fixed.shape, np.float32)
        _cycle(correction, coarse_fixed, _block_sums(residual))
        values += np.where(fixed, 0, _doubled(correction, values.shape))
    _relax(values, fixed, load)


def _block_sums(values: np.ndarray) -> np.ndarray:
    """Sums over blocks of 2×2 cells."""
    even = np.pad(values, [(0, side % 2) for side in values.shape])
    return np.asarray(even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2])


def _doubled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape
    return np.asarray(cv2.resize(values, None, fx=2, fy=2)[:height, :width])


@kernel
def _relax(values: np.ndarray, fixed: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Gauss-Seidel sweeps in place. One more sweep measures the residual, which is returned."""
    height, width = values.shape
    residual = np.zeros_like(values)
    for sweep in range(SWEEPS + 1):
        for row in range(height):
            above = max(row - 1, 0)
            below = min(row + 1, height - 1)
            for col in range(width):
                if fixed[row, col]:
                    continue
                left = max(col - 1, 0)
                right = min(col + 1, width - 1)
                around = values[above, col] + values[below, col] + load[row, col]
                around += values[row, right] + values[row, left]
                if sweep < SWEEPS:
                    values[row, col] = around * np.float32(0.25)
                else:
                    residual[row, col] = around - 4 * values[row, col]
    return residual
