"""The options of `grid`."""

from dataclasses import dataclass
from typing import Any, Literal

from uavcrop.runtime.errors import require
from uavcrop.runtime.limits import check_limit
from uavcrop.runtime.options import Options, comma_list, one_or_two, option


def _two_lengths(lengths: Any) -> Any:
    """They may have a decimal comma and a unit, as in `1,5 m x 4 m`."""
    if not isinstance(lengths, str):
        return one_or_two(lengths)
    return [length.replace(",", ".").removesuffix("m") for length in one_or_two(lengths)]


@dataclass(frozen=True)
class GridOptions(Options):
    """How a trial is divided. Of two lengths, the first runs from corner 1 towards corner 2."""

    rows: int | None = option(
        None,
        "How many rows of plots there are. Row 1 lies along the side from corner 1 to corner 2.",
        unset="required",
        at_least=1,
    )
    columns: int | None = option(
        None,
        "How many plots a row has. Column 1 is at corner 1.",
        unset="required",
        at_least=1,
    )
    plot_size_m: tuple[float, float] | None = option(
        None,
        "A plot's size along the row and across it, such as 1.2x5.",
        unit="m",
        unset="all that the alleys leave",
        above=0,
        metavar="AxB",
        parse=_two_lengths,
    )
    alley_m: tuple[float, float] | None = option(
        None,
        "The gap between columns and that between rows, such as 0.3x1. One number sets both.",
        unit="m",
        unset="0",
        at_least=0,
        metavar="A|AxB",
        parse=_two_lengths,
    )
    order: Literal["rows", "serpentine", "columns", "serpentine-columns"] = option(
        "rows",
        "How the plots are numbered, and a list is laid out. With serpentine, every second row "
        "runs backwards, and with serpentine-columns, every second column.",
    )
    position: tuple[str, str] | None = option(
        None,
        "The two columns of the field book that give each plot's row and column.",
        unset="those called row, column or range",
        metavar="ROW,COLUMN",
        parse=comma_list,
    )
    line_order: bool = option(
        False, "Lay a list out line by line, though some of its columns look like positions."
    )
    border: tuple[int, int] = option(
        (0, 0),
        "How many columns on either side, and rows at either end, are border plots that the "
        "field book leaves out. One number sets both.",
        unset="none",
        at_least=0,
        metavar="A|AxB",
        parse=one_or_two,
    )
    filler: tuple[tuple[int, int], ...] = option(
        (),
        "The row and column of a filler plot, which gets no number and no line of a list.",
        at_least=1,
        metavar="ROW COLUMN",
    )
    nudge_m: float = option(
        0.0,
        "Move each plot by up to this much each way, on to the planted rows in the --like image.",
        unit="m",
        at_least=0,
    )

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        assert self.rows and self.columns
        return self.rows, self.columns

    @property
    def book_shape(self) -> tuple[int, int]:
        """Rows and columns inside the border."""
        rows, columns = self.shape
        return rows - 2 * self.border[1], columns - 2 * self.border[0]

    @property
    def plots(self) -> int:
        """How many are neither border nor filler."""
        rows, columns = self.book_shape
        return rows * columns - len(set(self.filler))

    def check(self) -> None:
        """Refuse a grid without a size, or with two."""
        require(self.rows and self.columns, "Give the size of the trial with --rows and --columns.")
        rows, columns = self.shape
        check_limit("parcels", rows * columns, "The grid", "Check --rows and --columns.")
        require(
            not (self.plot_size_m and self.alley_m),
            "Give --plot-size or --alley, but not both: with the corners, each sets the other.",
        )
        require(not (self.position and self.line_order), "Give --position or --line-order.")
        rows, columns = self.book_shape
        require(min(rows, columns, self.plots) > 0, "--border and --filler leave no plot.")
        require(
            all(row <= rows and column <= columns for row, column in self.filler),
            f"A --filler lies outside the {rows} rows of {columns} plots within the border.",
        )
