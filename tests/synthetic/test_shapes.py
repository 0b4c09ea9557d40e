import numpy as np
from support import draw_sample

from gdrl_jax import synthetic


def test_two_shapes_have_expected_area_intensity_and_center():
    views, factors = draw_sample(synthetic.two_shapes(), 200)
    expected_centers = 15.5 + 0.2 * 32 * factors["a+b"]
    for name, expected_area in [("a", np.pi * 0.22**2), ("b", 27**0.5 * 0.14**2)]:
        foreground, background = (0.2 * factors[name] + [0.8, 0.2]).T[..., None, None]
        coverage = (views[name] - background) / (foreground - background)
        np.testing.assert_allclose([coverage.min((1, 2)), 1 - coverage.max((1, 2))], 0, atol=1e-5)
        np.testing.assert_allclose(coverage.mean((1, 2)), expected_area, rtol=0.02)
        first_moments = np.einsum("nij,kij->nk", coverage, np.indices((32, 32)))
        centers = first_moments / coverage.sum((1, 2))[:, None]
        np.testing.assert_allclose(centers, expected_centers, atol=0.1)
