from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import deltaE_ciede2000, rgb2lab

from uavcrop.drawing.colours import (
    CUSTOMARY,
    NEUTRALS,
    PALETTE,
    channels,
    crop_colours,
    differences,
)

NAMES = st.sampled_from(["wheat", "Wheat", "corn", "玉米", "other", *"abcdefghijklmnopqrstuvwxyz"])


def least_difference(colours):
    lab = rgb2lab(np.array([channels(colour) for colour in colours]) / 255)
    first, second = np.array(list(combinations(range(len(lab)), 2))).T
    return deltaE_ciede2000(lab[first], lab[second]).min()


def test_the_palette_and_the_neutrals_are_far_apart():
    assert least_difference([*PALETTE, *NEUTRALS.values()]) >= 15


@pytest.mark.parametrize(("count", "least"), [(30, 15), (45, 5)])
def test_many_crops_can_be_told_apart(count, least):
    colours = crop_colours([*NEUTRALS, *(f"variety {number}" for number in range(count))])
    assert least_difference(colours.values()) >= least


def test_no_two_of_hundreds_share_a_colour():
    assert len(set(crop_colours(map(str, range(300))).values())) == 300


@settings(max_examples=25, derandomize=True, deadline=None)
@given(legend=st.sets(NAMES), on_map=st.sets(NAMES))
def test_a_map_cannot_change_the_colours_of_its_season(legend, on_map):
    colours = crop_colours(on_map, legend)
    assert colours.items() >= crop_colours(legend).items()
    assert len(set(colours.values())) == len(legend | on_map)


def test_two_years_with_other_crops_agree():
    first = crop_colours(["wheat", "maize", "quinoa", "apples"])
    second = crop_colours(["barley", "Quinoa ", "小麦", "Corn", "bare"])
    assert first["wheat"] == second["小麦"]
    assert first["maize"] == second["Corn"]
    assert first["quinoa"] == second["Quinoa "]


def test_crops_come_first_and_the_other_classes_are_neutral():
    colours = crop_colours(["unknown", "wheat", "bare", "Maize"])
    assert list(colours) == ["Maize", "wheat", "unknown", "bare"]
    assert colours["bare"] == NEUTRALS["bare"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from([*CUSTOMARY, "quinoa", "hemp", "A", "B"]), min_size=2, max_size=6))
def test_a_farms_crops_differ_with_colour_blindness_too(crops):
    colours = list(crop_colours(crops).values())
    apart = differences(colours, colours)
    assert apart[np.triu_indices(len(colours), 1)].min() >= 10


def test_land_looks_like_itself_unless_the_user_chooses():
    colours = crop_colours(["Fallow land", "lake", "rice", "potato", "Woods"])
    largest = {name: int(np.argmax(channels(colour))) for name, colour in colours.items()}
    assert (largest["Fallow land"], largest["Woods"], largest["lake"]) == (0, 1, 2)
    chosen = crop_colours(["wheat", "maize"], chosen={"MAIZE": "#e69f00"})
    assert chosen["maize"] == "#e69f00" != chosen["wheat"]
