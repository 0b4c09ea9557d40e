"""Algorithm 1 of the minimality paper: every block, from models of two variables at a time.

A *basis model* splits two variables into the part private to the first, the shared part, and the
part private to the second. First each view is intersected with all the other views. Then the
resulting parts are intersected with each other until every part is a single block. All three parts
of every step are kept, so three views need five models, and more views about one per block.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gdrl_jax.batch import Views
from gdrl_jax.errors import InputError, format_names
from gdrl_jax.structure import collect_views, get_block_views, parse_structure

Part = tuple[str, ...]  # a variable, named by the blocks that it contains, in the structure's order
Dims = tuple[int, int, int]  # the dimensions (only_x, shared, only_y)


class Intersection[T](NamedTuple):
    """The three parts of two variables `x` and `y`. An empty part has no columns."""

    only_x: T
    shared: T
    only_y: T


BasisModel = Callable[[Any, Any, Dims], Intersection[Any]]
PART_BLOCKS = Intersection(only_x="x", shared="x+y", only_y="y")  # for views named x and y


class PlanStep(NamedTuple):
    """The inputs and outputs of one basis model."""

    x: tuple[str, ...]  # view names if `inputs_are_views`, and otherwise a part of an earlier step
    y: tuple[str, ...]
    inputs_are_views: bool
    parts: Intersection[Part]
    new_parts: tuple[Part, ...]  # the nonempty parts that no earlier step produces


def _select_blocks_of_views(blocks: Sequence[str], views: Sequence[str]) -> Part:
    return tuple(block for block in blocks if set(views) & set(get_block_views(block)))


def _partition_blocks(x: Part, y: Part) -> Intersection[Part]:
    return Intersection(
        only_x=tuple(block for block in x if block not in y),
        shared=tuple(block for block in x if block in y),
        only_y=tuple(block for block in y if block not in x),
    )


def _list_parts(steps: Sequence[PlanStep]) -> list[Part]:
    return [part for step in steps for part in step.new_parts]


def _select_new_parts(parts: Intersection[Part], earlier: Sequence[PlanStep]) -> tuple[Part, ...]:
    earlier_parts = _list_parts(earlier)
    return tuple(part for part in parts if part and part not in earlier_parts)


def _find_smallest_part(block: str, steps: Sequence[PlanStep]) -> Part:
    return min((part for part in _list_parts(steps) if block in part), key=len)


def build_plan(structure: str | Mapping[str, int]) -> list[PlanStep]:
    """Return the basis models that isolate every block of `structure`, in the order of fitting."""
    blocks = list(parse_structure(structure))
    views = collect_views(blocks)
    if len(views) < 2:
        raise InputError(
            "The iterative algorithm needs two views or more, but structure has only "
            f"{format_names(views)}."
        )
    steps: list[PlanStep] = []

    # What each view shares with the others. Any two shared blocks differ in one of these parts.
    shared_parts = []
    for view in views:
        other_views = tuple(other for other in views if other != view)
        parts = _partition_blocks(
            _select_blocks_of_views(blocks, [view]), _select_blocks_of_views(blocks, other_views)
        )
        shared_parts.append(parts.shared)
        new_parts = _select_new_parts(parts, steps)
        if parts.only_x in new_parts or parts.shared in new_parts:
            steps.append(PlanStep((view,), other_views, True, parts, new_parts))

    for block in blocks:
        while len(part := _find_smallest_part(block, steps)) > 1:
            separators = [
                shared for shared in shared_parts if 0 < len(set(part) & set(shared)) < len(part)
            ]
            separator = min(separators, key=len)
            parts = _partition_blocks(part, separator)
            steps.append(PlanStep(part, separator, False, parts, _select_new_parts(parts, steps)))
    return steps


def run_plan(
    views: Views, structure: Mapping[str, int], basis: BasisModel
) -> dict[Part, np.ndarray]:
    """Fit the basis models of `build_plan(structure)` in order.

    Args:
        views: `[..., columns]` arrays by name.
        structure: The dimension of each block.
        basis: The basis model, `(x, y, dims) -> Intersection`.

    Returns:
        The `[..., dim]` values of every part of the plan. A block's key is `(block,)`.
    """
    block_dims = parse_structure(structure)
    expected_views = collect_views(block_dims)
    if sorted(views) != sorted(expected_views):
        raise InputError(
            f"structure names the views {format_names(expected_views, 20)}, but the views are "
            f"{format_names(views, 20)}. Every view needs a block, and every block its views."
        )
    part_values: dict[Part, np.ndarray] = {}
    for step in build_plan(block_dims):
        if step.inputs_are_views:
            x = np.concatenate([views[view] for view in step.x], -1)
            y = np.concatenate([views[view] for view in step.y], -1)
        else:
            x, y = part_values[step.x], part_values[step.y]
        only_x_dim, shared_dim, only_y_dim = (
            sum(block_dims[block] for block in part) for part in step.parts
        )
        outputs = basis(x, y, (only_x_dim, shared_dim, only_y_dim))
        outputs_by_part = dict(zip(step.parts, outputs, strict=True))
        part_values |= {part: outputs_by_part[part] for part in step.new_parts}
    return part_values
