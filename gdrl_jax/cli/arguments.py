"""The definition of a subcommand, and the arguments that several subcommands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TABLE_FORMAT_HELP = """\
A table has a header, then one row per sample with its id first. Rows are aligned
by id and columns by name. After a fit, open report.html in the run directory."""


class Command(NamedTuple):
    """A subcommand of `gdrl`."""

    name: str
    description: str
    examples: Sequence[str]  # the arguments that follow `gdrl NAME`
    add_arguments: Callable[[ArgumentParser], None]
    action: Callable[[Namespace], None]
    input_format_help: str = TABLE_FORMAT_HELP  # printed below the examples


def add_run_argument(
    parser: ArgumentParser, help_text: str = "a run directory, or a saved model"
) -> None:
    """Add the positional argument `run_directory`."""
    parser.add_argument("run_directory", type=Path, metavar="RUN", help=help_text)


def add_view_arguments(parser: ArgumentParser) -> None:
    """Add the positional argument `views`, and `--transposed`."""
    parser.add_argument(
        "views",
        nargs="+",
        metavar="[NAME=]FILE",
        help=".csv, .tsv, .xlsx, .parquet, .npy, .h5ad or .h5mu",
    )
    parser.add_argument(
        "--transposed",
        type=lambda text: text.split(","),
        default=[],
        action="extend",
        metavar="VIEW,...",
        help="views that have their samples in columns",
    )


def add_output_arguments(
    parser: ArgumentParser, metavar: str = "FILE", help_text: str = "the output file"
) -> None:
    """Add `--out`, which is required, and `--overwrite`."""
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=help_text)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing result")


def add_domain_argument(parser: ArgumentParser) -> None:
    """Add `--domain`."""
    parser.add_argument(
        "--domain", type=Path, metavar="FILE", help="for one table: each row's condition or site"
    )


def add_labels_argument(parser: ArgumentParser) -> None:
    """Add `--labels`."""
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="labels to test for association with factors"
    )
