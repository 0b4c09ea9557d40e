"""The records and the rendered plots that the template `page.html` displays."""

from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from gdrl_jax import plots
from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.data.labels import align_labels
from gdrl_jax.model import Model
from gdrl_jax.plots import summary_tables
from gdrl_jax.plots.sample_plots import draw_association_heatmap
from gdrl_jax.plots.style import StyledFigure
from gdrl_jax.stats.associations import (
    compute_associations,
    find_best_factors,
    find_labels_in_views,
)
from gdrl_jax.structure import list_factor_names

_MAX_SCATTER_COUNT = 8
_MAX_UNLABELED_FACTOR_COUNT = 4  # without labels, so many factors are plotted in pairs
_LOADINGS_PER_VIEW = 6  # twice as many for a single view
_HEADING_COLUMN_COUNT = 3


class LabelAssociations(NamedTuple):
    """The user's labels, and their associations with the factors."""

    labels: pd.DataFrame  # [rows, labels]
    tests: pd.DataFrame  # from `compute_associations`: a row for each label and factor
    best_factors: dict[str, Any]  # from `find_best_factors`: `labels` of summary.json


class FactorDescription(NamedTuple):
    """One factor's entry in the list of loadings."""

    name: str
    variance_explained: dict[str, float]  # by view
    is_stable: bool | None  # None if stability was not measured
    associated_labels: list[str]  # by descending R2
    top_loadings: dict[str, pd.Series]  # by view
    top_columns: list[str]  # of all views, for the heading
    is_noise_only: bool  # whether it acts on the noise scale of columns, but on no mean
    noise_effects: list[tuple[str, float]]  # (column, effect on the log of its noise scale)


class ScatterPanel(NamedTuple):
    """A scatter plot, and what its caption needs."""

    svg: Markup
    best_factor: dict[str, Any] | None  # the label's entry of `best_factors`, if there is a label


class MissingValueCounts(NamedTuple):
    """The missing rows and entries of one view."""

    row_count: int
    absent_row_count: int  # rows that only other views have
    missing_entry_count: int
    entry_count: int  # at least 1, since it is a denominator


def compute_label_associations(
    labels: Any, aligned: AlignedViews, factors: pd.DataFrame
) -> LabelAssociations:
    """Test each label for association with each factor.

    Args:
        labels: As `write_report` takes them. With None, every field of the result is empty.
        aligned: The views, which are searched for copies of the labels.
        factors: `[rows, factors]`.
    """
    label_table = factors[[]] if labels is None else align_labels(labels, factors.index)
    tests = compute_associations(label_table, factors)
    labels_in_views = find_labels_in_views(label_table, aligned) if len(tests) else {}
    return LabelAssociations(label_table, tests, find_best_factors(tests, labels_in_views))


def describe_factors(model: Model, tests: pd.DataFrame) -> list[FactorDescription]:
    """Describe the factors in the order of `rank_factors`, given `LabelAssociations.tests`."""
    loadings = model.loadings
    variance_explained = summary_tables.build_variance_table(model)
    is_stable = summary_tables.build_stability_table(model)["stable"]
    effects = {
        factor: factor_effects
        for block in model.summary["blocks"]
        for factor, factor_effects in block.get("effects", {}).items()
    }
    significant = tests[tests["clear"]].sort_values("r2", ascending=False)
    loading_count = _LOADINGS_PER_VIEW * (2 if len(model.views) == 1 else 1)

    def describe_factor(factor: str) -> FactorDescription:
        noise_effects = effects.get(factor, {}).get("noise", {})
        largest_loadings = loadings[factor].abs().nlargest(_HEADING_COLUMN_COUNT)
        return FactorDescription(
            name=factor,
            variance_explained=dict(variance_explained.T[factor].dropna()),
            is_stable=is_stable.get(factor),
            associated_labels=list(significant["label"][significant["factor"] == factor]),
            top_loadings=summary_tables.select_top_loadings(loadings, factor, loading_count),
            top_columns=list(largest_loadings.index.get_level_values("column")),
            is_noise_only=bool(noise_effects) and not effects[factor]["means"],
            noise_effects=list(noise_effects.items()),
        )

    return [describe_factor(factor) for factor in summary_tables.rank_factors(model)]


def count_missing_values(aligned: AlignedViews) -> dict[str, MissingValueCounts]:
    """Count the absent rows and the missing entries of each view."""
    counts = {}
    for view, table in aligned.tables.items():
        row_indices = aligned.row_indices[view]
        present_rows = row_indices[row_indices >= 0]
        counts[view] = MissingValueCounts(
            row_count=len(present_rows),
            absent_row_count=len(aligned.ids) - len(present_rows),
            missing_entry_count=int(table.count_missing()[present_rows].sum()),
            entry_count=max(len(present_rows) * table.values.shape[1], 1),
        )
    return counts


def render_plots(
    model: Model, aligned: AlignedViews, associations: LabelAssociations, has_missing_values: bool
) -> dict[str, Markup]:
    """Render as SVG each plot that applies, keyed by its name in the template."""
    is_multiview = len(model.views) > 1
    figures = {}
    if model.blocks and is_multiview:
        figures["blocks"] = plots.blocks(model)
        figures["variance"] = plots.variance(model)
    if model.blocks:
        figures["factor_variance"] = plots.variance(model, "factor")
    if any("+" in block for block in model.blocks):
        figures["evidence"] = plots.evidence(model)
    if not summary_tables.build_stability_table(model).empty:
        figures["stability"] = plots.stability(model)
    if best_factors := associations.best_factors:
        factor_names = pd.Index(list_factor_names(model.blocks))
        labels_in_views = [label for label, best in best_factors.items() if best["column_of"]]
        figures["labels"] = draw_association_heatmap(
            associations.tests, factor_names, labels_in_views
        )
    if has_missing_values:
        figures["missing"] = plots.missing(aligned)
    if is_multiview or "training" in model.summary:
        figures["convergence"] = plots.convergence(model)
    return {name: _render_svg(figure) for name, figure in figures.items()}


def render_scatter_panels(
    model: Model, factors: pd.DataFrame, associations: LabelAssociations
) -> list[ScatterPanel]:
    """Render a plot for each of the most associated labels, or else pairs of the top factors."""
    if not model.blocks:
        return []
    panels = []
    if associations.best_factors:
        tests = associations.tests.sort_values(["clear", "r2"], ascending=False, kind="stable")
        for label in tests["label"].unique()[:_MAX_SCATTER_COUNT]:
            axis_factors = tests["factor"][tests["label"] == label][:2]
            figure = plots.scatter(factors, associations.labels[label], *axis_factors)
            panels.append(ScatterPanel(_render_svg(figure), associations.best_factors[label]))
    else:
        top_factors = summary_tables.rank_factors(model)[:_MAX_UNLABELED_FACTOR_COUNT]
        for start in range(0, len(top_factors), 2):
            figure = plots.scatter(factors, None, *top_factors[start : start + 2])
            panels.append(ScatterPanel(_render_svg(figure), None))
    return panels


def _render_svg(figure: StyledFigure) -> Markup:
    return Markup(figure.render_svg())  # safe, since Matplotlib escapes the text in it
