"""The plot of training curves, and of the number of factors in each run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gdrl_jax.model import Model
from gdrl_jax.plots import summary_tables
from gdrl_jax.plots.style import BLUE, GRAY, StyledFigure, with_style
from gdrl_jax.structure import get_block_views


@with_style
def convergence(model: Model) -> StyledFigure:
    """Plot the training curves, if there are any, and the factor counts of each multi-view run."""
    summary_tables.check_plottable(model)
    training = model.summary.get("training")
    is_multiview = len(model.views) > 1
    panel_count = 2 if training and is_multiview else 1
    figure = StyledFigure((4.2 * panel_count + 0.4, 2.5), layout="constrained")
    panels = figure.subplots(1, panel_count, squeeze=False)[0]
    if training:
        _draw_training_curves(panels[0], training)
    if is_multiview:
        _draw_factor_counts(panels[-1], _collect_run_structures(model))
    elif not training:
        panels[0].set_axis_off()
        panels[0].text(0.5, 0.5, "No network was trained.", ha="center")
    return figure


def _draw_training_curves(axes: Axes, training: Mapping[str, Any]) -> None:
    """Draw `summary["training"]`, with the selected curve highlighted."""
    step_count = training["steps"]
    for name, curve in training["curves"].items():
        steps = step_count * np.arange(1, len(curve) + 1) / len(curve)
        values = np.array(curve, float)
        if name == training["kept"]:
            label = f"{name} (selected)"
            axes.plot(steps, values, label=label, color=BLUE, linewidth=1.8, zorder=3)
        else:
            axes.plot(steps, values, label=name, color=GRAY, linewidth=0.8)
    axes.set(xlabel="step", ylabel=training["measure"], xlim=(0, step_count))
    axes.legend(fontsize=8, frameon=True, edgecolor="none")


def _collect_run_structures(model: Model) -> dict[str, dict[str, int]]:
    """Return the blocks of each restart, or of each fold of a linear model, by axis label."""
    is_linear = model.summary["linear"]
    structures = {"all rows": model.blocks} if is_linear else {}
    for number, run in enumerate(model.summary["restarts"], 1):
        label = f"without fold {number}" if is_linear else f"restart {number}"
        if run.get("chosen"):
            label += " (selected)"
        elif run.get("diverged"):
            label += " (diverged)"
        structures[label] = run.get("blocks", {})
    return structures


def _count_factors(structure: Mapping[str, int], is_shared: bool) -> int:
    return sum(
        dimension
        for block, dimension in structure.items()
        if (len(get_block_views(block)) > 1) == is_shared
    )


def _draw_factor_counts(axes: Axes, structures: Mapping[str, Mapping[str, int]]) -> None:
    """Draw a stacked bar of shared and private factors for each run."""
    totals = np.zeros(len(structures))
    for is_shared, color, label in ((True, BLUE, "shared"), (False, GRAY, "private")):
        counts = [_count_factors(structure, is_shared) for structure in structures.values()]
        bars = axes.barh(list(structures), counts, 0.7, left=totals, color=color, label=label)
        bar_labels = [str(count or "") for count in counts]
        axes.bar_label(bars, bar_labels, label_type="center", color="white", size=8)
        totals += counts
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="factors found", xlim=(0, max(totals.max(), 1)))
    axes.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderpad=0, fontsize=8)
