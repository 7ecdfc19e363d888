from typing import Any

import click

from uavcrop.defaults import given

from . import options
from .console import finish, progress_bar, show_accuracy


@click.command("classify")
@options.tables
@options.output("The crop map: .gpkg, .shp, .geojson, .parquet or .csv.")
@options.samples
@options.ignore
@options.classifier
@click.option("--selection", type=options.PATH, help="Use the features that `select` chose.")
@click.option(
    "--validation",
    type=options.choice("cv", "holdout", "none"),
    help="Five folds, or the paper's 80/20 split.",
)
@click.option("--save-model", type=options.PATH, help="Also write the trained model.")
@click.option("--load-model", type=options.PATH, help="Apply a saved model in place of training.")
def command(as_json: bool, **values: Any) -> None:
    """Give every parcel a crop, with validated accuracy."""
    from uavcrop.crops.classify import classify
    from uavcrop.crops.model import ModelOptions

    settings, columns = (
        ModelOptions(**options.take(values, *ModelOptions.__dataclass_fields__)),
        options.take_sample_options(values),
    )
    with progress_bar() as progress:
        result = classify(
            options=settings, sample_options=columns, progress=progress, **given(**values)
        )
    show_accuracy(result.overall_accuracy, result.kappa)
    finish(result, as_json)
