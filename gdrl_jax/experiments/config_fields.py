"""Parsing of the config fields that several experiments share."""

from ml_collections import ConfigDict


def split_names(text: str) -> list[str]:
    """Split a comma-separated field into its distinct names, in order."""
    return list(dict.fromkeys(name.strip() for name in text.split(",")))


def get_seeds(config: ConfigDict) -> range:
    """Return the `config.seeds` consecutive seeds that start at `config.first_seed`."""
    return range(config.first_seed, config.first_seed + config.seeds)
