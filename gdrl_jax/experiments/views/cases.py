"""Sampling of each seed's views, separately from the true factors that only scoring may read."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
from ml_collections import ConfigDict

from gdrl_jax import synthetic
from gdrl_jax.batch import Views
from gdrl_jax.data.alignment import MIN_ROW_COUNT
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.experiments.config_fields import get_seeds
from gdrl_jax.runtime.compilation import compile_function

IMAGE_CASE = "two_shapes"
_MAX_SEEDS_IN_MEMORY = 10


class MultiViewProblem(NamedTuple):
    """One seed's views, flattened to `[rows, columns]`."""

    seed: int
    training: Views
    test: Views


class SeedGroup(NamedTuple):
    """The data of the seeds that are in memory at once."""

    problems: list[MultiViewProblem]
    true_factors: list[Views]  # by problem, then by block: [test rows, dim]


def build_generator(case: str, data_config: ConfigDict) -> synthetic.Generator:
    """Validate a config's `data` section, and return its generator for the name `case`."""
    check_integer("data.rows", data_config.rows, minimum=MIN_ROW_COUNT)
    check_integer("data.test_rows", data_config.test_rows, minimum=8)
    if case == IMAGE_CASE:
        if data_config.structure or data_config.noise or data_config.gain != 1:
            raise InputError(
                f"data.case={IMAGE_CASE} takes no data.structure, data.noise or data.gain."
            )
        return synthetic.two_shapes()
    if case not in synthetic.CASES:
        choices = format_names([*synthetic.CASES, IMAGE_CASE], 9)
        raise InputError(f"data.case is {case!r}. Choose from {choices}.")
    optional_structure = [data_config.structure] if data_config.structure else []
    return synthetic.CASES[case](
        *optional_structure, width=data_config.width, gain=data_config.gain, noise=data_config.noise
    )


def iter_seed_groups(generator: synthetic.Generator, config: ConfigDict) -> Iterator[SeedGroup]:
    """Sample mixing functions and rows for each seed of `config`, in groups that bound memory."""
    training_row_count = config.data.rows
    row_count = training_row_count + config.data.test_rows

    @compile_function
    def sample_split(seed: int) -> tuple[Views, Views, Views]:
        mixing_key, rows_key = jax.random.split(jax.random.key(seed))
        sample = generator.sample(generator.init(mixing_key), rows_key, row_count)
        views = {name: x.reshape(len(x), -1) for name, x in sample.views.items()}
        training = {name: x[:training_row_count] for name, x in views.items()}
        test, true_factors = jax.tree.map(lambda x: x[training_row_count:], (views, sample.factors))
        return training, test, true_factors

    for seeds in itertools.batched(get_seeds(config), _MAX_SEEDS_IN_MEMORY, strict=False):
        group = SeedGroup(problems=[], true_factors=[])
        for seed in seeds:
            training, test, true_factors = jax.device_get(sample_split(seed))
            group.problems.append(MultiViewProblem(seed, training, test))
            group.true_factors.append(true_factors)
        yield group
