"""`gdrl_jax.fit`: validate the arguments, then run the single-view or multi-view estimator."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from gdrl_jax.data.alignment import AlignedViews, align_views
from gdrl_jax.data.conversion import is_annotated
from gdrl_jax.errors import InputError, check_seed, format_names
from gdrl_jax.fitting.multiview.data import prepare_data
from gdrl_jax.fitting.multiview.fit import fit_generative_model
from gdrl_jax.fitting.preprocessing.feature_selection import select_columns
from gdrl_jax.fitting.settings import Settings, TableSettings
from gdrl_jax.fitting.single_view.fit import fit_single_view
from gdrl_jax.fitting.summary import describe_run
from gdrl_jax.model import Model
from gdrl_jax.structure import Structure, build_edges, parse_structure

_MAX_LISTED_VIEW_COUNT = 20  # in an error message


def fit(
    views: Any,
    *,
    seed: int = 0,
    structure: str | Mapping[str, int] | None = None,
    factors: int | None = None,
    domain: Any = None,
    groups: Any = None,
    treatments: Mapping[str, str] | None = None,
    likelihoods: Mapping[str, str] | None = None,
    settings: Settings | None = None,
    verbose: bool = True,
) -> Model:
    """Fit a latent factor model.

    With several views, this estimates which subsets of the views share a block of factors, and
    each block's dimension. With one view, it estimates the individual factors and their number.

    Args:
        views: `[rows, columns]` tables by name. DataFrames and AnnData objects are aligned by row
            id; arrays and sparse matrices must hold the same rows in the same order. NaN is a
            missing value. Or a MuData or AnnData object, which gets the factors as
            `obsm["X_gdrl"]`.
        seed: The random seed. The same seed gives the same factors.
        structure: Each block's dimension, if known, as `{"a+b": 5, "a": 3}` or `"a+b=5,a=3"`.
        factors: For a single view, the number of factors, if known.
        domain: For a single view, each row's condition, site or batch. A Series is aligned by
            index, and any other sequence by position.
        groups: Each row's cluster, such as a subject or trial, aligned as `domain` is. No split
            into training and held-out rows divides a group.
        treatments: Normalizations by view, such as `{"rna": "counts"}`. For the other views, the
            normalization is inferred from the values.
        likelihoods: Likelihoods by view, such as `{"rna": "negative_binomial"}`. For the other
            views, the likelihood is inferred from the values. It needs two or more views.
        settings: Training settings other than the defaults: `TableSettings` for a single view.
        verbose: Whether to show progress on standard error.

    Returns:
        The fitted model.

    Raises:
        InputError: The data or an argument is invalid. This is raised before any training.
        DivergedError: No restart kept a finite loss.
    """
    check_seed(seed)
    aligned = align_views(views, allow_missing=True)
    fixed_structure = None if structure is None else parse_structure(structure)
    if fixed_structure:
        _check_structure(fixed_structure, factors, aligned)
    treatments, likelihoods = dict(treatments or {}), dict(likelihoods or {})
    _check_view_names("treatment", treatments, aligned)
    _check_view_names("likelihood", likelihoods, aligned)
    input_columns = {view: table.get_column_names() for view, table in aligned.tables.items()}

    if len(aligned.tables) == 1:
        if likelihoods:
            raise InputError("Likelihoods apply to two or more views. For one, use treatments.")
        factor_count = sum(fixed_structure.values()) if fixed_structure else factors
        aligned = select_columns(aligned)
        model = fit_single_view(
            aligned, seed, factor_count, domain, groups, treatments, settings, verbose
        )
        summary = model.summary
    else:
        _reject_single_view_arguments(factors, domain, settings)
        settings = settings or Settings()
        aligned = select_columns(aligned)
        arguments = {
            "structure": fixed_structure,
            "treatments": treatments,
            "likelihoods": likelihoods,
        }
        data = prepare_data(aligned, groups, treatments, likelihoods)
        model = fit_generative_model(data, seed, fixed_structure, settings, verbose)
        summary = model.summary | describe_run(settings, seed, groups, arguments)

    _restore_column_order(summary, input_columns)
    model = dataclasses.replace(model, summary=summary, columns=input_columns)
    if is_annotated(views):
        model.annotate(views, domain=domain)
    return model


def check_factor_count(structure: Mapping[str, int], aligned: AlignedViews) -> None:
    """Raise an `InputError` if `structure` has more factors than the views have columns."""
    factor_count = sum(structure.values())
    column_count = sum(table.values.shape[1] for table in aligned.tables.values())
    if factor_count > column_count:
        raise InputError(
            f"The structure has {factor_count} factors, but the views have only {column_count} "
            "columns. Reduce the dimensions of its blocks."
        )


def _check_structure(structure: Structure, factors: int | None, aligned: AlignedViews) -> None:
    check_factor_count(structure, aligned)
    build_edges(structure, list(aligned.tables))  # rejects unknown view names
    if factors is not None:
        raise InputError("Specify structure or factors, not both.")


def _check_view_names(option: str, values: Mapping[str, str], aligned: AlignedViews) -> None:
    if unknown_views := values.keys() - aligned.tables.keys():
        raise InputError(
            f"A {option} is given for {format_names(unknown_views)}, but the views are "
            f"{format_names(aligned.tables, _MAX_LISTED_VIEW_COUNT)}."
        )


def _reject_single_view_arguments(
    factors: int | None, domain: Any, settings: Settings | None
) -> None:
    if factors is not None or domain is not None:
        raise InputError(
            "The options factors and domain apply to a single table. With several views, omit "
            "them, or specify each block's dimension as the structure, such as a+b=5,a=3."
        )
    if isinstance(settings, TableSettings):
        raise InputError("TableSettings apply to a single table. With several views, use Settings.")


def _restore_column_order(
    summary: dict[str, Any], input_columns: Mapping[str, Sequence[str]]
) -> None:
    """Put the summary's column lists in input order, in place. The estimators sort by name."""
    for view, view_summary in summary["views"].items():
        for key in view_summary.keys() & {"ignored_columns", "softened_columns"}:
            listed_columns = set(view_summary[key])
            view_summary[key] = [name for name in input_columns[view] if name in listed_columns]
