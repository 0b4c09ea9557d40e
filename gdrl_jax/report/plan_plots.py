"""A diagram of the iterative algorithm's basis models, with the score of each output part."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdrl_jax.intersections.plan import PlanStep
from gdrl_jax.report.structure_plots import draw_arrow

_BLOCK_COLOR = "#0072b2"  # a new part that is a single block
_PART_COLOR = "#222222"  # a new part of several blocks
_MUTED_COLOR = "#999999"
_INPUT_Y_OFFSETS = (-0.17, 0.17)
_OUTPUT_Y_OFFSETS = (-0.27, 0, 0.27)
_NODE_RADIUS_POINTS = 13


def _draw_text(axes: Axes, x: float, y: float, text: str, alignment: str, **style: Any) -> None:
    axes.text(x, y, text, ha=alignment, va="center", size=10, parse_math=False, **style)


def _draw_inputs(axes: Axes, step: PlanStep, step_y: int) -> None:
    for offset, names in zip(_INPUT_Y_OFFSETS, (step.x, step.y), strict=True):
        text = ", ".join(names)
        if step.inputs_are_views:
            text = f"views {text}" if len(names) > 1 else f"view {text}"
        y = step_y + offset
        _draw_text(axes, -0.32, y, text, "right")
        draw_arrow(axes, (-0.3, y), (0, step_y), _MUTED_COLOR, end_margin=_NODE_RADIUS_POINTS)


def _draw_outputs(axes: Axes, step: PlanStep, step_y: int, scores: Mapping[Any, float]) -> None:
    for offset, part in zip(_OUTPUT_Y_OFFSETS, step.parts, strict=True):
        if part in step.new_parts:
            score = scores.get(" ".join(part))
            annotation = "" if score is None else f"{score:.3f}"
            color, weight = (_BLOCK_COLOR, "bold") if len(part) == 1 else (_PART_COLOR, "normal")
        else:
            annotation = "known" if part else ""
            color, weight = _MUTED_COLOR, "normal"
        y = step_y + offset
        _draw_text(axes, 0.32, y, annotation, "left", color=color)
        _draw_text(axes, 0.52, y, ", ".join(part) or "nothing", "left", color=color, weight=weight)
        draw_arrow(axes, (0, step_y), (0.3, y), _MUTED_COLOR, start_margin=_NODE_RADIUS_POINTS)


def _draw_plan(axes: Axes, steps: Sequence[PlanStep], scores: Mapping[Any, float]) -> None:
    for index, step in enumerate(steps):
        axes.scatter(0, index, s=600, facecolor="white", edgecolor=_PART_COLOR, zorder=3)
        _draw_text(axes, 0, index, str(index + 1), "center")
        _draw_inputs(axes, step, index)
        _draw_outputs(axes, step, index, scores)
    axes.set(xlim=(-1, 1.3), ylim=(len(steps) - 0.5, -0.5))
    axes.set_axis_off()


def draw_plans(results: pd.DataFrame, plans: Mapping[str, Sequence[PlanStep]]) -> Figure:
    """Draw a panel per data set, with each basis model's inputs and the mean R2 of its parts.

    Args:
        results: A results table. Only the first setting that has `part_equivalence` is shown.
        plans: The result of `build_plan` for each data set.
    """
    height = 0.5 + 0.95 * max(map(len, plans.values()))
    figure = Figure((7 * len(plans), height), layout="constrained")
    part_rows = results[results["metric"] == "part_equivalence"]
    part_rows = part_rows[part_rows["setting"].isin(part_rows["setting"][:1])]
    for number, (dataset, steps) in enumerate(plans.items(), 1):
        axes = figure.add_subplot(1, len(plans), number)
        dataset_rows = part_rows[part_rows["dataset"] == dataset]
        _draw_plan(axes, steps, dataset_rows.groupby("block")["value"].mean().to_dict())
        axes.set_title(f"{dataset}: each basis model's inputs, and its parts with their R2")
    return figure
