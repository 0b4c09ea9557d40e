"""The scatter plot of two factors, colored by a label."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D

from gdrl_jax.data.labels import align_labels
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.plots.names import estimate_max_width, shorten_names, truncate_name
from gdrl_jax.plots.style import BLUE, StyledFigure, with_style
from gdrl_jax.stats.associations import compute_associations, is_continuous

MAX_POINT_COUNT = 4000
_MAX_VECTOR_POINT_COUNT = 600  # more points are rasterized
# The first six are of the colorblind-safe Okabe-Ito palette. The others also differ by marker.
_CLASS_COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#222222", "#8c564b", "#9acd32", "#6a3d9a", "#e7298a", "#b8a000"),
)
_CLASS_MARKERS = tuple("oooooo^^^sss")
_OTHER_COLOR = "#c2c8ce"  # for missing labels, and classes beyond the palette


class _LegendEntry(NamedTuple):
    name: str
    color: str
    marker: str


@with_style
def scatter(factors: pd.DataFrame, label: Any = None, x: Any = None, y: Any = None) -> StyledFigure:
    """Plot two factors, colored by one label.

    At most 4,000 random rows are drawn. A row is left out if either factor is exactly 0, its prior
    mean, since the row then has none of the factor's views.

    Args:
        factors: `[rows, factors]`, as `Model.factors` returns them.
        label: Each row's class or value: a Series, aligned by index, or a sequence.
        x: The factor on the horizontal axis. By default, the one that is most strongly associated
            with `label`, or else the first one.
        y: The factor on the vertical axis. By default, the next one in that order.
    """
    if not isinstance(factors, pd.DataFrame):
        raise InputError(
            "factors must be a DataFrame, as model.factors(views) returns, "
            f"not a {type(factors).__name__}."
        )
    if label is not None:
        label = align_labels(label, factors.index).iloc[:, 0]
    x, y = _select_axis_factors(factors, label, x, y)

    rng = np.random.default_rng(0)
    y_values = rng.random(len(factors)) if y is None else factors[y]
    points = np.column_stack([factors[x], y_values])
    informed_rows = np.flatnonzero((points != 0).all(1))
    rows = rng.permutation(informed_rows)[:MAX_POINT_COUNT]
    points = points[rows]

    short_names = shorten_names(factors.columns)
    figure = StyledFigure((4.4, 3.3))  # a manual layout aligns the scatter plots of a report
    axes = figure.add_axes(
        (0.13, 0.14, 0.6, 0.77), xlabel=short_names[x], ylabel=short_names.get(y, "")
    )
    axes.locator_params(nbins=5)
    if y is None:
        axes.set(yticks=[], ylabel="random jitter")
    point_style = _choose_point_style(len(points))
    if label is None:
        _draw_points(axes, points, c=BLUE, **point_style)
        return figure
    axes.set_title(truncate_name(label.name, 26), weight="bold", loc="left")
    if is_continuous(label):
        values = label.to_numpy(float, na_value=np.nan)[rows]
        _draw_continuous_label(figure, axes, points, values, point_style)
    elif legend_entries := _draw_classes(axes, points, label.iloc[rows], point_style):
        _add_legend(figure, axes, legend_entries)
    return figure


def _select_axis_factors(
    factors: pd.DataFrame, label: pd.Series | None, x: Any, y: Any
) -> tuple[Any, Any]:
    """Fill in the defaults of `x` and `y`. One stays None if there is only one factor."""
    if unknown_names := [name for name in (x, y) if name is not None and name not in factors]:
        raise InputError(
            f"There is no factor {format_names(unknown_names)}, only {format_names(factors, 8)}."
        )
    if factors.columns.empty:
        raise InputError("There is no factor to plot.")
    ranked_names = list(factors)
    if label is not None and None in (x, y):
        associations = compute_associations(label, factors)
        associations = associations.sort_values(["clear", "r2"], ascending=False)
        ranked_names = [*associations["factor"], *ranked_names]
    candidates = iter([name for name in dict.fromkeys(ranked_names) if name not in (x, y)])
    if x is None:
        x = next(candidates, None)
    if y is None:
        y = next(candidates, None)
    return x, y


def _choose_point_style(point_count: int) -> dict[str, Any]:
    is_dense = point_count > _MAX_VECTOR_POINT_COUNT
    return {
        "s": np.clip(330 / np.sqrt(point_count + 1), 5, 36),
        "linewidth": 0,
        "alpha": 0.7 if is_dense else 0.85,
        "rasterized": is_dense,
    }


def _draw_points(axes: Axes, points: np.ndarray, **style: Any) -> PathCollection:
    return axes.scatter(points[:, 0], points[:, 1], **style)


def _draw_continuous_label(
    figure: StyledFigure,
    axes: Axes,
    points: np.ndarray,
    values: np.ndarray,
    point_style: dict[str, Any],
) -> None:
    """Color `points` by `values`, on a scale from their 1st to their 99th percentile."""
    is_finite = np.isfinite(values)
    finite_values = values[is_finite]
    low, high = np.quantile(finite_values if is_finite.any() else [0, 1], [0.01, 0.99])
    _draw_points(axes, points[~is_finite], c=_OTHER_COLOR, **point_style)
    collection = _draw_points(
        axes, points[is_finite], c=finite_values, vmin=low, vmax=high, **point_style
    )
    colorbar = figure.colorbar(collection, figure.add_axes((0.76, 0.3, 0.025, 0.5)))
    colorbar.outline.set_visible(False)


def _draw_classes(
    axes: Axes, points: np.ndarray, label: pd.Series, point_style: dict[str, Any]
) -> list[_LegendEntry]:
    """Color `points` by class, and return the legend. Only the largest classes get a color."""
    class_sizes = label.value_counts()
    present_classes = class_sizes[class_sizes > 0].index
    classes = _sort_classes(present_classes[: len(_CLASS_COLORS)], label)
    class_indices = pd.Index(classes, dtype=object).get_indexer(pd.Index(label, dtype=object))
    has_color = class_indices >= 0
    point_colors = np.array(_CLASS_COLORS)[class_indices]
    point_markers = np.array(_CLASS_MARKERS)[class_indices]
    for marker in dict.fromkeys(_CLASS_MARKERS[: len(classes)]):
        mask = has_color & (point_markers == marker)
        _draw_points(axes, points[mask], c=list(point_colors[mask]), marker=marker, **point_style)

    entries = [
        _LegendEntry(_format_class_name(value), color, marker)
        for value, color, marker in zip(classes, _CLASS_COLORS, _CLASS_MARKERS, strict=False)
    ]
    if not has_color.all():
        _draw_points(axes, points[~has_color], c=_OTHER_COLOR, zorder=0, **point_style)
        other_count = len(present_classes) - len(classes)
        name = f"{other_count} others" if other_count else "missing"
        entries.append(_LegendEntry(name, _OTHER_COLOR, "o"))
    return entries


def _sort_classes(classes: pd.Index, label: pd.Series) -> list[Any]:
    """Sort categories and numbers in their own order, and text with "9" before "10"."""
    if isinstance(label.dtype, pd.CategoricalDtype) or label.dtype.kind in "biuf":
        return list(classes.sort_values())

    def get_sort_key(value: object) -> tuple[int, str]:
        text = str(value)
        digit_count = len(text) if text.isdecimal() else 0
        return digit_count, text

    return sorted(classes, key=get_sort_key)


def _format_class_name(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return truncate_name(value, 22)


def _add_legend(figure: StyledFigure, axes: Axes, entries: list[_LegendEntry]) -> None:
    _widen_figure(figure, axes, 3.7 + 0.9 * estimate_max_width(entry.name for entry in entries))
    handles = [
        Line2D([], [], color=entry.color, marker=entry.marker, linestyle="", markersize=5)
        for entry in entries
    ]
    # The names are set afterwards, since `legend` drops those that start with an underscore.
    placeholders = ["."] * len(handles)
    legend = axes.legend(
        handles,
        placeholders,
        fontsize=8,
        borderpad=0,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        handletextpad=0,
    )
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        text.set_text(entry.name)


def _widen_figure(figure: StyledFigure, axes: Axes, min_width: float) -> None:
    """Extend `figure` on the right to `min_width` inches, without moving or resizing `axes`."""
    position = axes.get_position()
    ratio = min(figure.get_figwidth() / min_width, 1)
    figure.set_figwidth(figure.get_figwidth() / ratio)
    axes.set_position((position.x0 * ratio, position.y0, position.width * ratio, position.height))
