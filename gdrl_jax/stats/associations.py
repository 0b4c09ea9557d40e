"""Association tests between a user's labels and factors that were fitted without them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.conversion import REAL_DTYPE_KINDS
from gdrl_jax.data.labels import align_labels

# A numeric label with more distinct values than these two allow is continuous.
_MAX_CLASS_COUNT = 20
_MIN_MEAN_ROWS_PER_CLASS = 5

_MAX_TESTED_ROW_COUNT = 100_000
_SIGNIFICANCE_LEVEL = 0.01  # for each label, with a Bonferroni correction over the factors
_MIN_REPORTED_R2 = 0.05

_MAX_COMPARED_ENTRY_COUNT = 2**22  # of each view, in the search for copies of a label
_MIN_COPY_R2 = 0.999
_MIN_COPY_CLASS_SIZE = 5  # a smaller class could equal a column by coincidence


def is_continuous(label: pd.Series) -> bool:
    """Return whether `label` is a continuous variable, such as age, and not a categorical one."""
    max_class_count = min(_MAX_CLASS_COUNT, max(label.count() // _MIN_MEAN_ROWS_PER_CLASS, 2))
    return label.dtype.kind in "iuf" and label.nunique() > max_class_count


def drop_missing(label: pd.Series) -> pd.Series:
    """Return `label` without its missing and infinite values."""
    return label[np.isfinite(label.astype(float))] if label.dtype.kind == "f" else label.dropna()


def _run_f_tests(label: pd.Series, factors: pd.DataFrame) -> pd.DataFrame:
    """Return the adjusted `r2` and the F test's `p_value` of each factor, regressed on `label`.

    That is a simple linear regression for a continuous label, and a one-way ANOVA otherwise.
    """
    from scipy.special import fdtrc  # deferred: the import is slow

    row_counts = factors.count()
    if is_continuous(label):
        with np.errstate(all="ignore"):
            r2 = factors.corrwith(label.astype(float)) ** 2
        parameter_counts = pd.Series(2, row_counts.index)  # the intercept and the slope
    else:
        classes = factors.groupby(pd.factorize(label)[0])
        class_sizes = classes.count()
        between_sum_of_squares = (class_sizes * (classes.mean() - factors.mean()) ** 2).sum()
        r2 = between_sum_of_squares / (factors.var() * (row_counts - 1))
        parameter_counts = (class_sizes > 0).sum()
    is_testable = (row_counts > parameter_counts) & (parameter_counts > 1)
    model_dof = parameter_counts - 1
    residual_dof = (row_counts - parameter_counts).where(is_testable)
    f_statistic = r2 / (1 - r2).clip(lower=1e-12) * residual_dof / model_dof
    p_value = fdtrc(model_dof, residual_dof, f_statistic)
    adjusted_r2 = (1 - (1 - r2) * (row_counts - 1) / residual_dof).clip(0, 1)
    return pd.DataFrame({"r2": adjusted_r2, "p_value": p_value}).dropna()


def compute_associations(labels: Any, factors: pd.DataFrame) -> pd.DataFrame:
    """Test every label for association with every factor.

    Args:
        labels: The labels, in any form that `align_labels` takes.
        factors: `[rows, factors]`, indexed by id. A value of exactly 0 means that the row's views
            do not inform that factor, so it is excluded from the factor's tests.

    Returns:
        A row for each testable pair, with the columns `label`, `factor`, `r2` (adjusted),
        `p_value`, `rows` (the number that have the label) and `clear` (whether the association is
        both significant and large enough to report).
    """
    aligned_labels = align_labels(labels, factors.index).reset_index(drop=True)
    informed_factors = factors.reset_index(drop=True).astype(float).replace(0, np.nan)
    label_results = []
    for name, column in aligned_labels.items():
        label = drop_missing(column)
        if len(label) <= 2:
            continue
        subsample = label.sample(min(len(label), _MAX_TESTED_ROW_COUNT), random_state=0)
        tests = _run_f_tests(subsample, informed_factors.loc[subsample.index])
        tests = tests.rename_axis("factor").reset_index()
        label_results.append(tests.assign(label=str(name), rows=len(label)))
    result = pd.concat(label_results or [pd.DataFrame()], ignore_index=True)
    result = result.reindex(columns=["label", "factor", "r2", "p_value", "rows"])
    is_significant = result["p_value"] * factors.shape[1] < _SIGNIFICANCE_LEVEL
    return result.assign(clear=is_significant & (result["r2"] >= _MIN_REPORTED_R2))


def _list_encodings(label: pd.Series) -> list[np.ndarray]:
    """Return the `[rows]` forms in which a view may hold `label`: its values, or an indicator."""
    encodings = []
    if label.dtype.kind in REAL_DTYPE_KINDS:
        encodings.append(label.to_numpy(float, na_value=np.nan))
    class_indices, classes = pd.factorize(label)
    if len(classes) <= _MAX_CLASS_COUNT:
        for class_index in range(len(classes)):
            is_member = class_indices == class_index
            if is_member.sum() >= _MIN_COPY_CLASS_SIZE:
                encodings.append(np.where(class_indices < 0, np.nan, is_member))
    return encodings


def _has_enough_variation(values: np.ndarray) -> bool:
    if len(values) < 2 * _MIN_COPY_CLASS_SIZE:
        return False
    mode_count = int(np.unique_counts(values).counts.max())
    return len(values) - mode_count >= _MIN_COPY_CLASS_SIZE


def _find_copy_column(x: np.ndarray, label: pd.Series) -> int | None:
    """Return the index of a column of `x` that is an affine function of an encoding of `label`.

    Each column is compared by its Pearson correlation over the rows where both are observed.
    """
    is_observed = ~np.isnan(x)
    shifted = np.nan_to_num(x - np.fmin.reduce(x))  # the shift limits cancellation in the sums
    for encoding in _list_encodings(label):
        has_label = np.isfinite(encoding)
        if not _has_enough_variation(encoding[has_label]):
            continue
        labeled_count = has_label.sum()
        y = np.where(has_label, encoding - encoding[has_label].mean(), 0)
        weights = has_label.astype(float)
        pair_counts, sum_y, sum_yy = np.stack([weights, y, y * y]) @ is_observed
        sum_x, sum_xy = np.stack([weights, y]) @ shifted
        sum_xx = weights @ shifted**2
        # The covariance and both variances are scaled by pair_counts**2, which cancels in R2.
        covariance = pair_counts * sum_xy - sum_x * sum_y
        variance_product = (pair_counts * sum_xx - sum_x**2) * (pair_counts * sum_yy - sum_y**2)
        rounding_error = 1e-9 * pair_counts**2 * sum_x**2 * sum_yy / labeled_count
        is_copy = (
            (covariance**2 > _MIN_COPY_R2 * variance_product)
            & (variance_product > rounding_error)
            & (2 * pair_counts > labeled_count)
        )
        if is_copy.any():
            return int(is_copy.argmax())
    return None


def find_labels_in_views(labels: pd.DataFrame, aligned: AlignedViews) -> dict[str, dict[str, str]]:
    """Find the labels that are also columns of a view, whose associations are therefore circular.

    Args:
        labels: `[rows, labels]`, in the order of `aligned.ids`.
        aligned: The views.

    Returns:
        `{"view": ..., "column": ...}` for each label that matches a column by its name, ignoring
        case, or by its values, in any units.
    """
    copies: dict[str, dict[str, str]] = {}
    for view, table in aligned.tables.items():
        rows = np.flatnonzero(aligned.row_indices[view] >= 0)
        if not len(rows):
            continue
        stride = math.ceil(len(rows) * table.values.shape[1] / _MAX_COMPARED_ENTRY_COUNT)
        rows = rows[::stride]
        x = table.take(aligned.row_indices[view][rows])
        columns_by_folded_name = {column.casefold(): column for column in table.columns or ()}
        for name in labels.columns.difference(list(copies)):
            column = columns_by_folded_name.get(name.casefold())
            if not column:
                with np.errstate(all="ignore"):
                    index = _find_copy_column(x, labels[name].iloc[rows])
                column = None if index is None else table.get_column_names()[index]
            if column:
                copies[name] = {"view": view, "column": column}
    return copies


def find_best_factors(
    associations: pd.DataFrame, copies: Mapping[str, Mapping[str, str]]
) -> dict[str, dict[str, Any]]:
    """Find the factor with the highest R2 for each label.

    Args:
        associations: The result of `compute_associations`.
        copies: The result of `find_labels_in_views`.

    Returns:
        For each label, that factor's row of `associations`, and under `column_of` the label's
        entry in `copies` or None.
    """
    by_r2 = associations.sort_values("r2", ascending=False, kind="stable")
    best_rows = by_r2.drop_duplicates("label").sort_index().set_index("label")
    best_factors = {}
    for label, row in best_rows.iterrows():
        fields = {str(key): value for key, value in row.items()}
        best_factors[str(label)] = fields | {"column_of": copies.get(str(label))}
    return best_factors
