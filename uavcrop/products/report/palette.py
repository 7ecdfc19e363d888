"""A style class for each crop, and for each sequence of crops."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from uavcrop.drawing.colours import crop_colours
from uavcrop.vocabulary.classes import split_sequence


@dataclass(frozen=True)
class Paint:
    """How one crop, or one sequence of crops, is shown."""

    number: int
    """Stands for it in the stylesheet and the script, where users' text must not."""
    crops: list[str]
    """In order. A sequence is striped with their colours."""
    colours: list[str]
    """One for each of the crops, as `#rrggbb`."""

    @property
    def name(self) -> str:
        """As a reader sees it."""
        return " → ".join(self.crops)

    @property
    def css(self) -> str:
        """The name of its style class."""
        return f"paint-{self.number}"


def palette(
    names: Iterable[str],
    sequences: Iterable[str],
    legend: Iterable[str],
    chosen: Mapping[str, str] | None = None,
) -> dict[str, Paint]:
    """A paint for each name and each sequence.

    Args:
        names: The crops and other classes that the report mentions.
        sequences: Values of a map's `sequence` column.
        legend: Every class that was sampled, so that colours match those of the exports.
        chosen: The user's own colours.
    """
    colours = crop_colours(names, legend, chosen)
    paints: dict[str, Paint] = {}
    for name in dict.fromkeys([*colours, *sorted(set(sequences))]):
        crops = split_sequence(name, colours)
        paints[name] = Paint(len(paints), crops, [colours[crop] for crop in crops])
    return paints
