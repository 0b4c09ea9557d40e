"""Alignment and integer encoding of each row's domain: its condition, site or batch."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.data.alignment import AlignedViews, align_rows
from gdrl_jax.errors import InputError, format_names

_MIN_MEAN_ROWS_PER_DOMAIN = 5


class AlignedCategories(NamedTuple):
    """A categorical annotation in the row order of the views."""

    source_name: str  # how messages name the annotation
    names: pd.Series  # [rows], the category of each row as text


class EncodedDomains(NamedTuple):
    """The domains of the training rows, encoded as integers."""

    names: tuple[str, ...]  # sorted; empty if there are no domains
    indices: np.ndarray  # [rows] int32, into `names`; all 0 if there are no domains


def _normalize_category(value: object) -> str:
    """Map 2, 2.0 and "2.0" to "2", because a spreadsheet may convert one into another."""
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdecimal() else text


def align_categories(
    categories: Any, aligned: AlignedViews, kind: str = "domain"
) -> AlignedCategories:
    """Align a categorical annotation with the rows of the views.

    Args:
        categories: `[rows]` or `[rows, 1]`. A Series or a DataFrame is aligned by index if the
            views have ids. Anything else is aligned by position.
        aligned: The views.
        kind: What messages call a category, such as "domain", "group" or "label".

    Raises:
        InputError: The shape is wrong, or a row has no category.
    """
    source_name = getattr(categories, "attrs", {}).get("source_name", f"The {kind}")
    shape = np.shape(categories)
    if not shape or shape[1:] not in [(), (1,)]:
        raise InputError(
            f"{source_name} has shape {shape}. Give one {kind} for each row: in a file, the id and "
            "one column."
        )
    if isinstance(categories, pd.DataFrame | pd.Series):
        frame, by_id = pd.DataFrame(categories), aligned.has_ids
    else:
        frame, by_id = pd.DataFrame(np.asarray(categories, object)), False
    values = align_rows(frame, aligned.ids, source_name, by_id=by_id).to_numpy(object).ravel()
    names = pd.Series(values).map(_normalize_category, na_action="ignore")
    is_missing = (names.isna() | (names == "")).to_numpy()
    if is_missing.any():
        raise InputError(
            f"{source_name} assigns no {kind} to rows {format_names(aligned.ids[is_missing])}. "
            f"Add their {kind}, or remove those rows."
        )
    return AlignedCategories(source_name, names)


def encode_domains(domain: Any, aligned: AlignedViews) -> EncodedDomains:
    """Encode the domains of the training rows as integers.

    Args:
        domain: The domain of each row, as `align_categories` takes it, or None.
        aligned: The training views.
    """
    if domain is None:
        return EncodedDomains((), np.zeros(len(aligned.ids), np.int32))
    source_name, row_domains = align_categories(domain, aligned)
    indices, names = pd.factorize(row_domains, sort=True)
    if len(names) == 1:
        raise InputError(
            f"{source_name} puts every row in the domain {names[0]!r}. Omit the domain."
        )
    if len(names) * _MIN_MEAN_ROWS_PER_DOMAIN > len(row_domains):
        raise InputError(
            f"{source_name} has {len(names)} different values in {len(row_domains)} rows, such as "
            f"{format_names(names[:3])}. A domain needs at least {_MIN_MEAN_ROWS_PER_DOMAIN} rows "
            "on average: group the values first."
        )
    return EncodedDomains(tuple(names), indices.astype(np.int32))


def lookup_domains(
    domain: Any, aligned: AlignedViews, model_domains: tuple[str, ...]
) -> np.ndarray:
    """Encode the domains of new rows with the domain names of a fitted model.

    Args:
        domain: The domain of each row, as `align_categories` takes it, or None.
        aligned: The views.
        model_domains: The model's domain names. Empty if it was fitted without domains.

    Returns:
        `[rows]` int32 indices into `model_domains`, or zeros if that is empty.
    """
    if domain is None and model_domains:
        raise InputError(
            f"The model was fitted with domains ({format_names(model_domains)}), so it needs the "
            "domain of each row. Pass domain=, or on the command line --domain FILE."
        )
    if domain is None:
        return np.zeros(len(aligned.ids), np.int32)
    if not model_domains:
        raise InputError("The model was fitted without domains. Omit the domain.")
    source_name, row_domains = align_categories(domain, aligned)
    indices = pd.Index(model_domains).get_indexer(pd.Index(row_domains))
    if len(unknown := row_domains[indices < 0].unique()):
        raise InputError(
            f"{source_name} has the domain {format_names(unknown)}, but the model has only "
            f"{format_names(model_domains, 20)}. Correct the name, or refit with those rows."
        )
    return indices.astype(np.int32)
