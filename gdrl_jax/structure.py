"""Block structures: the number of latent factors that each subset of the views shares.

A structure maps a block name (its views joined by `+`) to the block's dimension. The equivalent
bipartite graph is `edges`, a boolean `[views, latents]` matrix that is true where a latent
dimension affects a view.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gdrl_jax.errors import InputError, check_integer, format_names

Structure = dict[str, int]


def format_block_name(views: Iterable[str]) -> str:
    """Join `views` with `+` in alphabetical order."""
    return "+".join(sorted(views, key=get_sort_key))


def get_sort_key(name: str) -> tuple[str, str]:
    """Return a case-insensitive sort key, which puts `protein` before `RNA`."""
    return name.casefold(), name


def get_block_views(block: str) -> list[str]:
    """Return the names of the views that share `block`."""
    return block.split("+")


def collect_views(blocks: Iterable[str]) -> list[str]:
    """Return the union of the views of `blocks`, in alphabetical order."""
    return sorted({view for block in blocks for view in get_block_views(block)}, key=get_sort_key)


def sort_blocks(blocks: Iterable[str]) -> list[str]:
    """Sort `blocks` by descending number of views, then alphabetically."""
    return sorted(blocks, key=lambda block: (-len(get_block_views(block)), get_sort_key(block)))


def _parse_block_dims(text: str) -> list[tuple[str, int]]:
    block_dims = []
    for assignment in text.split(","):
        block, _, dim = assignment.strip().rpartition("=")
        if not block or not dim.strip().isdecimal():
            raise InputError(f"Cannot parse the structure {text!r}. Write it as a+b=5,a=3,b=4.")
        block_dims.append((block, int(dim)))
    return block_dims


def parse_structure(structure: str | Mapping[str, int]) -> Structure:
    """Validate a structure and convert it to canonical form.

    Args:
        structure: The dimension of each block, as `{"a+b": 5, "a": 3}` or `"a+b=5,a=3"`.

    Returns:
        The blocks of nonzero dimension, named by `format_block_name` and ordered by `sort_blocks`.
    """
    block_dims = _parse_block_dims(structure) if isinstance(structure, str) else structure.items()
    dims: Structure = {}
    for block, dim in block_dims:
        views = [view.strip() for view in get_block_views(str(block))]
        check_integer(f"The dimension of block {block!r}", dim, minimum=0)
        if not all(views) or len(set(views)) < len(views):
            raise InputError(f"Block {block!r} must name each of its views once, joined by '+'.")
        canonical_name = format_block_name(views)
        if canonical_name in dims:
            raise InputError(f"The structure lists block {block!r} twice. Remove one.")
        dims[canonical_name] = int(dim)
    if not any(dims.values()):
        raise InputError("The structure has no factor. Give some block a dimension of 1 or more.")
    return {block: dims[block] for block in sort_blocks(dims) if dims[block]}


def build_edges(structure: Mapping[str, int], views: Sequence[str]) -> np.ndarray:
    """Return the boolean `[views, latents]` matrix of `structure`, with its blocks in order."""
    if unknown := [view for view in collect_views(structure) if view not in views]:
        raise InputError(
            f"The structure names {format_names(unknown)}, but the views are "
            f"{format_names(views, 20)}."
        )
    latent_views = [get_block_views(block) for block, dim in structure.items() for _ in range(dim)]
    edges = [[view in connected for connected in latent_views] for view in views]
    return np.array(edges, bool).reshape(len(views), len(latent_views))


def group_latents_by_block(edges: np.ndarray, views: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the latent indices of each block.

    Args:
        edges: Boolean `[views, latents]`. A latent dimension without an edge is in no block.
        views: The view name of each row of `edges`.
    """
    latent_blocks = [
        format_block_name(view for view, has_edge in zip(views, column, strict=True) if has_edge)
        for column in edges.T
    ]
    return {
        block: np.flatnonzero([latent_block == block for latent_block in latent_blocks])
        for block in sort_blocks(set(latent_blocks) - {""})
    }


def by_block(code: Any, structure: Mapping[str, int]) -> dict[str, Any]:
    """Split latent factors into blocks.

    Args:
        code: A JAX or NumPy array `[..., latents]`, with its blocks in the order of `structure`.
        structure: The dimension of each block.

    Returns:
        `[..., block dimension]` for each block.
    """
    ends = np.cumsum(list(structure.values()), dtype=int)
    blocks_with_ends = zip(structure.items(), ends, strict=True)
    return {block: code[..., end - dim : end] for (block, dim), end in blocks_with_ends}


def find_superset_blocks(block: str, blocks: Iterable[str]) -> list[str]:
    """Return the `blocks` whose views are a strict superset of the views of `block`."""
    views = set(get_block_views(block))
    return [other for other in blocks if set(get_block_views(other)) > views]


def format_structure(structure: Mapping[str, int]) -> str:
    """Return the text form that `parse_structure` reads, such as `a+b=5,a=3`."""
    return ",".join(f"{block}={dim}" for block, dim in structure.items())


def list_factor_names(structure: Mapping[str, int]) -> list[str]:
    """Return `protein+rna:1`, `protein+rna:2`, ... for each block in order."""
    return [f"{block}:{index + 1}" for block, dim in structure.items() for index in range(dim)]
