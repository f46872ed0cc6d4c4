"""The options that `figure` and `dicom` share."""

import click

from . import options

partner = options.stack(
    click.option(
        "--post",
        type=options.PATH,
        metavar="RESULT",
        help="The post-contrast result, for ECV. A cohort's results know theirs.",
    ),
    click.option("--hct", "haematocrit", metavar="VALUE", help="With --post: 0.42 or 42%."),
    click.option(
        "--source",
        type=options.PATH,
        metavar="FOLDER",
        help="Where the source series is, if it has moved.",
    ),
)
