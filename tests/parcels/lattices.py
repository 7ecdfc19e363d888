"""The greenness of ground that repeats, in a window of `parcels.field_trials`."""

import numpy as np
from scipy import ndimage

from uavcrop.parcels.field_trials import PIXEL_M, WINDOW_PX

FINER = 2  # it is drawn finer, so that edges are mixed pixels as in an image


def greenness(pitch_m, size_m, degrees=0, *, is_round=False, seed=0):
    """Stands of `size_m` every `pitch_m`. One that is as long as its pitch makes a row."""
    random = np.random.default_rng(seed)
    north, east = np.indices((FINER * WINDOW_PX,) * 2) * PIXEL_M / FINER + 100
    turned = (east + 1j * north) * np.exp(1j * np.radians(degrees))
    places = np.stack([turned.real, turned.imag]) / np.reshape(pitch_m, (2, 1, 1))
    reach = np.abs(places % 1 - 0.5) * 2 * np.reshape(np.divide(pitch_m, size_m), (2, 1, 1))
    is_green = (np.hypot(*reach) if is_round else reach.max(axis=0)) <= 1
    vigour = random.uniform(0.3, 0.6, (64, 64))[tuple(np.floor(places).astype(int) % 64)]
    fine = ndimage.gaussian_filter(0.2 + is_green * vigour, 1)
    return fine[::FINER, ::FINER] + random.normal(0, 0.03, (WINDOW_PX, WINDOW_PX))
