"""The options of `survey`."""

from dataclasses import dataclass

from uavcrop.runtime.options import Options, comma_list, option, seed_option

MOST_POINTS = 10_000  # months of field work; the time to order the walk grows with its square


@dataclass(frozen=True)
class SurveyOptions(Options):
    """The settings of `survey`, which takes them as keywords."""

    points: int = option(
        60, "How many points to visit.", at_least=1, at_most=MOST_POINTS, flag="-n"
    )
    crops: tuple[str, ...] = option(
        (),
        "The crops that have a key on the page from the start.",
        metavar="NAME,...",
        parse=comma_list,
    )
    seed: int = seed_option()
