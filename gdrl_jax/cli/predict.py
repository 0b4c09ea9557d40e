"""`gdrl predict`: predict or impute one view with a saved model."""

from argparse import ArgumentParser, Namespace

import gdrl_jax
from gdrl_jax.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl predict`."""
    arguments.add_run_argument(parser)
    arguments.add_view_arguments(parser)
    arguments.add_output_arguments(parser)
    parser.add_argument("--view", required=True, metavar="NAME", help="the view to predict")


def run_predict(args: Namespace) -> None:
    """Write the prediction of `args.view` to `args.out`."""
    from gdrl_jax.cli import inputs, outputs

    outputs.check_output_table(args.out, args.overwrite)
    model = gdrl_jax.load(args.run_directory)
    aligned = inputs.read_model_views(model, args.views, args.transposed)
    # With `has_ids` the result is a DataFrame even for arrays, whose ids are their row numbers.
    prediction = model.predict(aligned._replace(has_ids=True), args.view)
    outputs.write_output_table(prediction, args.out, args.overwrite)

    row_count, column_count = prediction.shape
    print(f"Wrote {column_count} columns of {row_count} rows, computed on the CPU, to {args.out}")
    for note in aligned.collect_notes():
        print(note)


COMMAND = arguments.Command(
    name="predict",
    description="predict a view from the others, or impute its missing values",
    examples=["run rna=new_batch.csv --view protein --out protein_predicted.csv"],
    add_arguments=add_arguments,
    action=run_predict,
)
