"""Plots that summarize the samples: label associations and missing values."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from gdrl_jax.data.alignment import AlignedViews, align_views
from gdrl_jax.data.labels import align_labels
from gdrl_jax.plots.grids import draw_heatmap
from gdrl_jax.plots.names import estimate_max_width, shorten_names, truncate_name
from gdrl_jax.plots.style import (
    BLUE,
    LIGHT_GRAY,
    ROW_HEIGHT,
    StyledFigure,
    create_figure,
    with_style,
)
from gdrl_jax.stats.associations import compute_associations, find_labels_in_views

_MAX_LABEL_COUNT = 16
_MAX_BIN_COUNT = 400  # in the plot of missing values, more rows than this are averaged in bins


def associations(factors: pd.DataFrame, labels: Any, views: Any = None) -> StyledFigure:
    """Plot the fraction of each factor's variance that each label explains (adjusted R2).

    Values that are small or not significant are gray. The 16 labels with the largest R2 are shown.

    Args:
        factors: `[rows, factors]`, as `Model.factors` returns them.
        labels: `[rows, labels]`: a DataFrame or a Series, aligned by index.
        views: If given, a label that is also a column of one of these views is marked `*`.
    """
    labels_in_views: Collection[str] = ()
    if views is not None:
        aligned = align_views(views, allow_missing=True)
        labels_in_views = find_labels_in_views(align_labels(labels, aligned.ids), aligned)
    tests = compute_associations(labels, factors)
    return draw_association_heatmap(tests, factors.columns, labels_in_views)


@with_style
def draw_association_heatmap(
    tests: pd.DataFrame, factor_names: pd.Index, labels_in_views: Collection[str]
) -> StyledFigure:
    """Draw the plot of `associations` from tests that are already computed.

    A factor is shown if it has a significant association, or is the best factor of a label.

    Args:
        tests: The result of `compute_associations`.
        factor_names: All factors, in the order of the rows.
        labels_in_views: The labels to mark `*`.
    """
    max_r2 = tests.groupby("label", sort=False)["r2"].max()
    top_labels = max_r2.index[max_r2.index.isin(max_r2.nlargest(_MAX_LABEL_COUNT).index)]

    def build_table(column: str) -> pd.DataFrame:
        table = tests.pivot(index="factor", columns="label", values=column)
        return table.reindex(factor_names, columns=top_labels)

    r2 = build_table("r2")
    is_significant = build_table("clear").fillna(False).astype(bool)
    is_shown = is_significant.any(axis=1)
    if r2.size:
        is_shown |= r2.index.isin(r2.idxmax())
    column_names = {
        label: truncate_name(label, 22) + (" *" if label in labels_in_views else "")
        for label in top_labels
    }
    r2 = r2[is_shown].rename(index=shorten_names(factor_names), columns=column_names)
    return draw_heatmap(r2, ".2f", 1.0, is_significant[is_shown].to_numpy())


@with_style
def missing(views: Any) -> StyledFigure:
    """Plot the observed fraction of each view in each row, sorted by missingness pattern.

    Args:
        views: As `gdrl_jax.fit` takes them.
    """
    aligned = views if isinstance(views, AlignedViews) else align_views(views, allow_missing=True)
    observed_fractions = _sort_by_missingness(_compute_observed_fractions(aligned))
    view_count, row_count = observed_fractions.shape
    bin_edges = np.linspace(0, row_count, min(row_count, _MAX_BIN_COUNT) + 1).astype(int)
    bin_means = np.add.reduceat(observed_fractions, bin_edges[:-1], 1) / np.diff(bin_edges)

    view_names = [truncate_name(view) for view in aligned.tables]
    width = 6.6 + estimate_max_width(view_names)
    height = 0.75 + 1.2 * ROW_HEIGHT * max(view_count, 3)
    figure, axes = create_figure(width, height)
    image = axes.imshow(
        bin_means,
        LinearSegmentedColormap.from_list("observed", ["white", BLUE]),
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=(0, row_count, view_count - 0.5, -0.5),
        interpolation="nearest",
    )
    axes.hlines(np.arange(view_count - 1) + 0.5, 0, row_count, "white", linewidth=3)
    axes.set_yticks(range(view_count), view_names)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set_xlabel("samples, sorted by missingness pattern")
    axes.spines[:].set(visible=True, color=LIGHT_GRAY)
    axes.tick_params("y", length=0)
    colorbar = figure.colorbar(image, ticks=[0, 0.5, 1], format="{x:.0%}", aspect=10, pad=0.02)
    colorbar.set_label("observed")
    return figure


def _compute_observed_fractions(aligned: AlignedViews) -> np.ndarray:
    """Return `[views, rows]`: the fraction of a view's columns that are observed in a row."""
    observed_fractions = []
    for view, table in aligned.tables.items():
        row_indices = aligned.row_indices[view]
        missing_fraction = table.count_missing()[row_indices] / table.values.shape[1]
        observed_fractions.append(np.where(row_indices >= 0, 1 - missing_fraction, 0))
    return np.stack(observed_fractions)


def _sort_by_missingness(observed_fractions: np.ndarray) -> np.ndarray:
    """Sort the samples by the views that they have, rarest view first, then by completeness."""
    has_view = observed_fractions > 0
    has_view = has_view[np.argsort(has_view.mean(1))]
    sort_keys = [-observed_fractions.sum(0), *~has_view[::-1]]  # the last key is the primary one
    return observed_fractions[:, np.lexsort(sort_keys)]
