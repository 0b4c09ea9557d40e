import numpy as np
import pytest

from gdrl_jax.stats.intrinsic_dimension import estimate_intrinsic_dimension


@pytest.mark.parametrize("dimension", [1, 2, 4])
def test_estimate_is_dimension_of_torus_despite_duplicate_rows(dimension):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2000, dimension))
    x = np.tile(np.hstack([np.cos(angles), np.sin(angles)]), (2, 1))
    assert estimate_intrinsic_dimension(x) == pytest.approx(dimension, rel=0.1)


def test_estimate_is_finite_for_constant_rows_and_for_grid():
    assert estimate_intrinsic_dimension(np.ones((10, 3))) == 0
    assert estimate_intrinsic_dimension(np.indices((5, 5)).reshape(2, -1).T) == 2
