import jax
import numpy as np
import pytest
from support import draw_sample
from support.methods import KEY, compile_quickly

from gdrl_jax import InputError, metrics, synthetic

SCALAR_STRUCTURE = "a+b=1,a=1,b=1"


@pytest.mark.slow
def test_blocks_view_is_predictable_only_from_its_blocks():
    structure = {"a+b+d": 1, "b+c": 2, "a": 1, "d": 2}
    views, factors = draw_sample(synthetic.blocks(structure), 3000)
    assert {block: z.shape[1] for block, z in factors.items()} == structure
    for name, view in views.items():
        view_factors = np.hstack([z for block, z in factors.items() if name in block])
        other_factors = np.hstack([z for block, z in factors.items() if name not in block])
        assert metrics.r2(view_factors, view) > 0.995
        assert metrics.r2(other_factors, view) < 0.01


def test_split_gives_each_view_one_sign_of_shared_block():
    views, factors = draw_sample(synthetic.split(SCALAR_STRUCTURE), 3000)
    shared = factors["a+b"]
    for name, is_clipped in [("a", shared[:, 0] < 0), ("b", shared[:, 0] > 0)]:
        assert metrics.r2(views[name][is_clipped], shared[is_clipped]) < 0.02
        assert metrics.r2(views[name][~is_clipped], shared[~is_clipped]) > 0.95


@pytest.mark.parametrize(("case", "is_additive"), [("fusion", True), ("concatenation", False)])
def test_view_is_additive_in_blocks_only_for_fusion(case, is_additive):
    views, factors = draw_sample(synthetic.CASES[case](SCALAR_STRUCTURE, gain=2.0), 3000)
    inputs = [np.tanh(factors[block][:, 0] / 2) for block in ("a", "a+b")]
    design = np.hstack([np.polynomial.legendre.legvander(x, 12) for x in inputs])
    residuals = views["a"] - design @ np.linalg.lstsq(design, views["a"])[0]
    assert (residuals.var() / views["a"].var(0).mean() < 1e-4) == is_additive


def test_noise_is_relative_to_column_std():
    generators = [synthetic.concatenation(noise=noise) for noise in (0.0, 0.3)]

    @compile_quickly
    def sample_views(key):
        init_key, sample_key = jax.random.split(key)
        params = generators[0].init(init_key)
        return [generator.sample(params, sample_key, 5000).views["b"] for generator in generators]

    noiseless, noisy = jax.device_get(sample_views(KEY))
    np.testing.assert_allclose((noisy - noiseless).std(0) / noiseless.std(0), 0.3, rtol=0.07)


def test_sample_supports_vmap_and_extends_smaller_sample():
    generator = synthetic.fusion(width=4)

    def sample_views(key):
        params = generator.init(key)
        return [generator.sample(params, key, row_count).views["a"] for row_count in (3, 9)]

    keys = jax.random.split(jax.random.key(1), 2)
    small, large = jax.device_get(compile_quickly(jax.vmap(sample_views))(keys))
    np.testing.assert_allclose(small, large[:, :3], atol=1e-5)
    assert not np.allclose(small[0], small[1])


def test_two_view_case_rejects_other_structure():
    with pytest.raises(InputError, match="exactly the blocks"):
        synthetic.split("a+b+c=1")


@pytest.mark.parametrize(("name", "value"), [("gain", 0.0), ("noise", -0.1)])
def test_blocks_rejects_invalid_mixing_option(name, value):
    with pytest.raises(InputError, match=f"{name}={value}"):
        synthetic.blocks(**{name: value})
