"""`gdrl report`: write the HTML report of a saved model."""

from argparse import ArgumentParser, Namespace

import gdrl_jax
from gdrl_jax.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl report`."""
    arguments.add_run_argument(parser)
    arguments.add_view_arguments(parser)
    arguments.add_output_arguments(parser)
    arguments.add_domain_argument(parser)
    arguments.add_labels_argument(parser)


def run_report(args: Namespace) -> None:
    """Write the report for the given views and labels to `args.out`."""
    from gdrl_jax.cli import inputs
    from gdrl_jax.io import atomic

    atomic.check_output_file(args.out, args.overwrite)
    model = gdrl_jax.load(args.run_directory)
    aligned = inputs.read_model_views(model, args.views, args.transposed)
    labels = inputs.read_labels(args.labels, aligned).labels
    domains = inputs.read_domains(args.domain, aligned)
    gdrl_jax.write_report(
        model, aligned, args.out, labels, domain=domains, overwrite=args.overwrite
    )

    print(f"Wrote {args.out}")
    for note in aligned.collect_notes():
        print(note)


COMMAND = arguments.Command(
    name="report",
    description="regenerate the HTML report of a run, for example with other labels",
    examples=["run rna.csv protein.xlsx --labels outcomes.csv --out outcomes.html"],
    add_arguments=add_arguments,
    action=run_report,
)
