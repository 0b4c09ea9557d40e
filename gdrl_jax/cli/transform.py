"""`gdrl transform`: infer the factors of new rows with a saved model."""

from argparse import ArgumentParser, Namespace

import gdrl_jax
from gdrl_jax.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl transform`."""
    arguments.add_run_argument(parser)
    arguments.add_view_arguments(parser)
    arguments.add_output_arguments(parser)
    arguments.add_domain_argument(parser)


def run_transform(args: Namespace) -> None:
    """Write the posterior means to `args.out`, and the standard deviations to a second file."""
    from gdrl_jax.cli import inputs, outputs
    from gdrl_jax.io import atomic, tables

    outputs.check_output_table(args.out, args.overwrite)
    uncertainty_path = tables.add_stem_suffix(args.out, "uncertainty")
    atomic.check_output_file(uncertainty_path, args.overwrite)

    model = gdrl_jax.load(args.run_directory)
    aligned = inputs.read_model_views(model, args.views, args.transposed)
    factors, uncertainty = model.posterior(aligned, inputs.read_domains(args.domain, aligned))

    # Nested, so that the factors appear only after their uncertainty has been written.
    with atomic.write_file(args.out, args.overwrite) as staging_path:
        tables.write_table(factors, staging_path)
        if uncertainty is not None:
            outputs.write_output_table(uncertainty, uncertainty_path, args.overwrite)

    row_count, factor_count = factors.shape
    device = outputs.get_device_name()
    print(f"Wrote {factor_count} factors of {row_count} rows, computed on {device}, to {args.out}")
    if uncertainty is not None:
        print(f"Wrote their standard deviations to {uncertainty_path}")
        if outlier_count := uncertainty["unusual"].sum():
            print(f"Outlier rows, flagged in its column 'unusual': {outlier_count}.")
    for note in aligned.collect_notes():
        print(note)
    if uninformed_blocks := model.uninformed(aligned.tables):
        print(
            f"These views carry no information about the blocks {', '.join(uninformed_blocks)}, "
            "which are set to their prior mean, 0."
        )


COMMAND = arguments.Command(
    name="transform",
    description="infer the factors of new rows, from any subset of the views",
    examples=["run rna=new_batch.csv --out factors.csv"],
    add_arguments=add_arguments,
    action=run_transform,
)
