"""What the boundary network is shown while it learns."""

from dataclasses import dataclass

from uavcrop.runtime.options import Options, option


@dataclass(frozen=True)
class ViewOptions(Options):
    """The size and the mix of the views. The defaults are those of the shipped network."""

    view_px: int = option(256, "The side of a view: a multiple of 64.", unit="pixels", at_least=64)
    zoom_range: float = option(
        3.0, "A scene is enlarged or shrunk by up to this factor.", at_least=1
    )
    made_up_share: float = option(
        0.33, "The share of views that show made-up land.", at_least=0, below=1
    )
    altered_share: float = option(
        0.3,
        "The share of real views whose fields are tinted, or given rows.",
        at_least=0,
        at_most=1,
    )
