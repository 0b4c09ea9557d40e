"""`gdrl reduce`: reduce a causal graph to the blocks that its observed nodes identify."""

import unicodedata
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from itertools import chain
from pathlib import Path

import gdrl_jax
from gdrl_jax.cli import arguments
from gdrl_jax.errors import InputError

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_FIGURE_DPI = 150


def _parse_dimension(text: str) -> tuple[str, int]:
    node, _, dimension = text.rpartition("=")
    if not node or not dimension.isdecimal():
        raise ArgumentTypeError(f"expected NODE=N, such as weather=3, not {text!r}")
    return node, int(dimension)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `gdrl reduce`."""
    parser.add_argument("edges", type=Path, metavar="FILE", help="the graph, a .csv or .tsv file")
    parser.add_argument(
        "--observed",
        required=True,
        nargs="+",
        action="extend",
        metavar="NODE",
        help="the observed nodes",
    )
    parser.add_argument(
        "--dims",
        type=_parse_dimension,
        default=[],
        nargs="+",
        action="extend",
        metavar="NODE=N",
        help="the dimensions of nodes (default: 1)",
    )
    parser.add_argument(
        "--noise", action="store_true", help="add independent noise to each node that has a cause"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="draw both graphs to a .png, .svg or .pdf file"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing figure")


def run_reduce(args: Namespace) -> None:
    """Print the reduction, and draw the original and the reduced graph if `args.out` is given."""
    import pandas as pd

    from gdrl_jax.data.table import check_unique
    from gdrl_jax.io import atomic
    from gdrl_jax.report.causal import describe_reduction, draw_reduction

    if args.out and args.out.suffix.lower() not in _FIGURE_SUFFIXES:
        raise InputError(f"--out must end with .png, .svg or .pdf, but is {args.out}.")
    node_dimensions = [(_normalize_name(node), dimension) for node, dimension in args.dims]
    check_unique("--dims", "node", pd.Index([node for node, _ in node_dimensions]))
    observed = [_normalize_name(node) for node in args.observed]
    edges = _read_graph(args.edges)
    reduction = gdrl_jax.reduce_graph(edges, observed, dict(node_dimensions), args.noise)
    if args.out:
        with atomic.write_file(args.out, args.overwrite) as staging_path:
            draw_reduction(reduction).savefig(staging_path, dpi=_FIGURE_DPI)

    print(describe_reduction(reduction))
    if args.out:
        print(f"\nWrote a figure of both graphs to {args.out}")


def _normalize_name(node: str) -> str:
    """Return the NFC form: systems encode an accented letter in two ways that look the same."""
    return unicodedata.normalize("NFC", node)


def _read_graph(path: Path) -> list[tuple[str, str]]:
    """Read the (cause, effect) edges, and reject node names that are probably typos of others.

    A typo would split one node into two, and so change the reduction.
    """
    from gdrl_jax.io.text import read_edges

    edges = [
        (_normalize_name(cause), _normalize_name(effect)) for cause, effect in read_edges(path)
    ]
    spellings: dict[str, str] = {}
    for node in chain.from_iterable(edges):
        canonical_name = unicodedata.normalize("NFKC", node).casefold().rstrip(".")
        first_spelling = spellings.setdefault(canonical_name, node)
        if first_spelling != node:
            raise InputError(
                f"{path} has both {first_spelling!r} and {node!r}. Use one spelling if they are "
                "the same node, or rename one if not."
            )
    return edges


COMMAND = arguments.Command(
    name="reduce",
    description="show which blocks the observed nodes of a causal graph identify",
    examples=["edges.csv --observed camera radar --out graphs.png"],
    add_arguments=add_arguments,
    action=run_reduce,
    input_format_help="A graph has the header cause,effect, then one edge per line.",
)
