import numpy as np

from gdrl_jax.data.scaling import Scaling

OFFSET = 1e12  # float32 cannot resolve a difference of 1 at this magnitude
X = OFFSET + np.array([[1.0, 2.0], [3.0, 4.0]])
MEAN = np.full(2, OFFSET)


def test_scaling_centers_before_rounding_to_float32():
    scaled = Scaling(("a", "b"), MEAN, np.array([[1.0], [10.0]]))(X)
    assert scaled.dtype == np.float32
    assert scaled.tolist() == [[21], [43]]


def test_diagonal_scaling_drops_columns_of_zero_scale():
    assert Scaling(("a", "b"), MEAN, np.array([0, 0.5]))(X).tolist() == [[1], [2]]
