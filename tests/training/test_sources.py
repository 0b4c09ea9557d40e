import jax
import numpy as np
from support.training import KEYS, MEAN_METHOD, TRAINER

from gdrl_jax import synthetic
from gdrl_jax.batch import Batch
from gdrl_jax.training import Trainer, from_generator, from_rows


def test_from_rows_excludes_masked_entries_and_zero_weight_rows():
    rows = np.array([[1, np.nan], [1, 2], [100, 100]], "f")
    data = Batch.of({"a": rows}, {"a": np.isfinite(rows)}, weights=np.array([1, 3, 0], "f"))
    state = TRAINER.train(from_rows(data), KEYS)
    np.testing.assert_allclose(state.params["center"] + 1, [[1, 2]] * 3, atol=1e-4)


def test_from_generator_uses_separate_parameters_per_seed():
    generator = synthetic.blocks("a=1", width=2)
    generator_params = jax.jit(jax.vmap(generator.init))(KEYS)
    source = from_generator(generator, generator_params, per_seed=True)
    state = Trainer(MEAN_METHOD, steps=200, group=2).train(source, KEYS)

    def sample_view(params):
        return generator.sample(params, KEYS[0], 10_000).views["a"]

    rows = np.asarray(jax.jit(jax.vmap(sample_view))(generator_params))
    np.testing.assert_allclose(state.params["center"] + 1, rows.mean(axis=1), atol=0.02)
    assert np.ptp(state.params["center"], axis=0).max() > 0.1
