"""`gdrl fit`: fit a model to table files, and write a run directory."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

import gdrl_jax
from gdrl_jax import processes
from gdrl_jax.cli import arguments

if TYPE_CHECKING:
    import pandas as pd

    from gdrl_jax.data.alignment import AlignedViews


def _parse_view_option(text: str) -> tuple[str, str]:
    view, _, kind = text.rpartition("=")
    if not view:
        raise ArgumentTypeError(f"expected VIEW=KIND, such as rna=counts, not {text!r}")
    return view, kind


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl fit`."""
    arguments.add_view_arguments(parser)
    arguments.add_output_arguments(parser, "RUN", "the output directory")
    arguments.add_domain_argument(parser)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)"
    )
    parser.add_argument(
        "--structure", metavar="BLOCKS", help="the blocks and their dimensions, if known"
    )
    parser.add_argument(
        "--factors", type=int, metavar="N", help="for one table: the number of factors, if known"
    )
    arguments.add_labels_argument(parser)
    parser.add_argument(
        "--groups", metavar="COLUMN", help="a column of --labels; no data split divides its groups"
    )
    parser.add_argument(
        "--treat",
        type=_parse_view_option,
        default=[],
        action="append",
        metavar="VIEW=KIND",
        help="override a view's normalization: plain, binary, tails, log, counts or proportions",
    )
    parser.add_argument(
        "--likelihood",
        type=_parse_view_option,
        default=[],
        action="append",
        metavar="VIEW=KIND",
        help="override a view's likelihood: gaussian, negative_binomial, bernoulli or categorical",
    )
    parser.add_argument("--quiet", action="store_true", help="do not show progress")


def run_fit(args: Namespace) -> None:
    """Validate all input, fit a model or resume an unfinished fit, and write `args.out`."""
    from gdrl_jax.cli import inputs, run_directory
    from gdrl_jax.data.alignment import align_views
    from gdrl_jax.io.tables import read_views
    from gdrl_jax.report.text import describe_fit

    processes.join()
    if processes.writes():
        run_directory.check_run_directory(args.out, args.overwrite)
    aligned = align_views(read_views(args.views, args.transposed), allow_missing=True)
    labels, groups = inputs.read_labels(args.labels, aligned, args.groups)
    domains = inputs.read_domains(args.domain, aligned)

    from gdrl_jax.training import checkpoints  # deferred, so that input errors appear sooner

    checksums = _compute_checksums(aligned, groups, domains)
    options = {
        "treatments": dict(args.treat),
        "likelihoods": dict(args.likelihood),
        "seed": args.seed,
        "structure": args.structure,
        "factors": args.factors,
    }
    with checkpoints.resumable(args.out, options, args.overwrite):
        checkpoints.check_run_metadata("data", checksums)
        model = gdrl_jax.fit(
            aligned.tables,
            domain=domains,
            groups=groups,
            verbose=not args.quiet,
            **options,
        )
        if not processes.writes():
            return
        summary = run_directory.write_run_directory(
            args.out, model, aligned, labels, domains, args.overwrite
        )

    print(describe_fit(summary), end="\n\n")
    for note in summary["notes"]:
        print(note)
    print(f"Wrote {', '.join(summary['files'])} in {args.out}")


def _compute_checksums(
    aligned: AlignedViews, groups: pd.Series | None, domains: pd.DataFrame | None
) -> dict[str, str]:
    """Return a checksum of each input of the fit, keyed by its description in error messages."""
    from gdrl_jax.training.result_cache import compute_digest

    checksums = {
        f"the checksum of view {view!r}": compute_digest(*table.get_digest_inputs())
        for view, table in aligned.tables.items()
    }
    for name, values in (("groups", groups), ("domains", domains)):
        if values is not None:
            checksums[f"the checksum of the {name}"] = compute_digest([], [values.to_csv()])
    return checksums


COMMAND = arguments.Command(
    name="fit",
    description="find the latent factors of one table, or the blocks of several",
    examples=[
        "rna.csv protein.xlsx drugs.parquet --labels labels.csv --out run",
        "cells.h5mu --labels cells.h5mu --out run",
        "v1.csv v2.csv --labels labels.csv --groups trial --treat v2=counts --out run",
        "a.csv b.csv --structure a+b=5,a=3,b=4 --out run",
        "table.csv --domain site.csv --out run",
    ],
    add_arguments=add_arguments,
    action=run_fit,
)
