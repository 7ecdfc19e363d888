"""A parcel's crops in order, as the text that a season's map holds in its column `sequence`."""

from collections.abc import Collection

FOLLOWED_BY = " > "


def split_sequence(text: str, known: Collection[str]) -> list[str]:
    """The crops of one sequence.

    Args:
        text: Such as `wheat > buckwheat`.
        known: The names of the season's classes, which may themselves hold the sign between two.
    """
    pieces = text.split(FOLLOWED_BY) if text.strip() else []
    crops = []
    while pieces:
        runs = range(len(pieces), 0, -1)
        length = next((run for run in runs if FOLLOWED_BY.join(pieces[:run]) in known), 1)
        crops.append(FOLLOWED_BY.join(pieces[:length]))
        pieces = pieces[length:]
    return crops
