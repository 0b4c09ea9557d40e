"""Shortening and measuring of the names on an axis."""

from collections.abc import Iterable
from unicodedata import east_asian_width

from gdrl_jax.structure import get_block_views, list_factor_names

_MAX_NAME_LENGTH = 34  # characters
# Approximate widths of characters at the plots' font size, in inches.
_NARROW_WIDTH = 0.075
_REGULAR_WIDTH = 0.095
_WIDE_WIDTH = 0.125


def truncate_name(name: object, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return `name` on one line, with an ellipsis for its middle if it exceeds `max_length`."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[:half_length]}…{text[1 - half_length :]}"


def shorten_names(names: Iterable[str]) -> dict[str, str]:
    """Map block or factor names to names that fit an axis.

    Args:
        names: All blocks of a model, or all of its factors. A shared block with a long name is
            numbered by its position among them, as in `block 2 (7 views)`.
    """
    split_names = {name: str(name).partition(":") for name in names}
    blocks = list(dict.fromkeys(block for block, _, _ in split_names.values()))

    def shorten_block_name(block: str) -> str:
        view_count = len(get_block_views(block))
        if len(block) > _MAX_NAME_LENGTH and view_count > 1:
            return f"block {blocks.index(block) + 1} ({view_count} views)"
        return truncate_name(block)

    return {
        name: shorten_block_name(block) + separator + factor_number
        for name, (block, separator, factor_number) in split_names.items()
    }


def shorten_structure_names(structure: dict[str, int]) -> dict[str, str]:
    """Return `shorten_names` for both the blocks and the factors of `structure`."""
    return shorten_names(structure) | shorten_names(list_factor_names(structure))


def estimate_max_width(names: Iterable[str]) -> float:
    """Estimate the width of the widest of `names` in inches, without rendering them."""
    return max((sum(map(_estimate_character_width, name)) for name in names), default=0)


def _estimate_character_width(character: str) -> float:
    if east_asian_width(character) in ("W", "F") or character in "MWmw@%…":
        return _WIDE_WIDTH
    if character.islower() or character in " .,:":
        return _NARROW_WIDTH
    return _REGULAR_WIDTH
