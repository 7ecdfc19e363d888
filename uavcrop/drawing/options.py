"""How maps and reports show areas and classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from uavcrop.runtime.errors import InputError
from uavcrop.runtime.options import Options, option

Units = Literal["ha", "acres", "mu"]


class AreaUnit(NamedTuple):
    """A unit of land."""

    symbol: str
    per_hectare: float


AREA_UNITS = {
    "ha": AreaUnit("ha", 1),
    "acres": AreaUnit("ac", 1 / 0.40468564224),
    "mu": AreaUnit("mu", 15),
}


def _pairs(typed: Any) -> Any:
    """From a table of the season file, or from words such as `wheat=gold`."""
    if isinstance(typed, Mapping):
        return tuple(typed.items())
    items = [typed] if isinstance(typed, str) else typed
    return [item.rsplit("=", 1) if isinstance(item, str) else item for item in items]


@dataclass(frozen=True)
class StyleOptions(Options):
    """A map's file records them, so that every export of it looks the same."""

    units: Units | None = option(
        None, "The unit of areas on maps and in the report.", unset="that of the map, or ha"
    )
    colours: tuple[tuple[str, str], ...] = option(
        (),
        "A class's colour, by its name or its code, such as wheat=gold or maize=#2a9d8f.",
        flag="--colour",
        metavar="CLASS=COLOUR",
        parse=_pairs,
        repeats=True,
    )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "StyleOptions":
        """Those that a map's `record` holds."""
        return cls(record.get("units"), record.get("colours", ()))

    def to_record(self, earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """What a record holds of them. An `earlier` one fills in what they leave open."""
        before = self.from_record(earlier or {})
        return {"units": self.units or before.units, "colours": before.chosen | self.chosen}

    @property
    def area_unit(self) -> AreaUnit:
        """That of `units`."""
        return AREA_UNITS[self.units or "ha"]

    @property
    def chosen(self) -> dict[str, str]:
        """Each colour as `#rrggbb`, by its class."""
        return {name.strip(): _as_hex(colour) for name, colour in self.colours}

    def check(self) -> None:
        """Refuse a colour that is none."""
        for _, colour in self.colours:
            _as_hex(colour)


def _as_hex(colour: str) -> str:
    from PIL.ImageColor import getrgb  # not before it is needed, so that --help stays instant

    try:
        return "#" + bytes(getrgb(colour.replace(" ", ""))[:3]).hex()
    except ValueError as error:
        raise InputError(f"{colour!r} is no colour. Write one such as gold or #e69f00.") from error
