"""`gdrl classify`: predict identities with a saved classifier."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import gdrl_jax
from gdrl_jax.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl classify`."""
    arguments.add_run_argument(parser, "a run directory of configs/person.py")
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="images, directories of images, a .npy file or a table",
    )
    arguments.add_output_arguments(parser)
    parser.add_argument(
        "--top", type=int, default=3, metavar="N", help="identities per row (default: 3)"
    )
    parser.add_argument(
        "--model", metavar="NAME", help="the pretrained image model, if it has moved"
    )


def run_classify(args: Namespace) -> None:
    """Write the `args.top` most probable identities of each input row to `args.out`."""
    from gdrl_jax.cli import outputs

    outputs.check_output_table(args.out, args.overwrite)
    classifier = gdrl_jax.load_classifier(args.run_directory)
    labels = classifier.label(args.inputs, args.top, args.model)
    outputs.write_output_table(labels, args.out, args.overwrite)

    device = outputs.get_device_name()
    print(f"Wrote the identities of {len(labels)} rows, computed on {device}, to {args.out}")


COMMAND = arguments.Command(
    name="classify",
    description="predict the identity of new images or feature vectors",
    examples=["runs/faces new_photos --out labels.csv"],
    add_arguments=add_arguments,
    action=run_classify,
    input_format_help="",
)
