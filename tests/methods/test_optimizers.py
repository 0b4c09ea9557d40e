import jax
import numpy as np
import optax
import pytest
from support.methods import compile_quickly

from gdrl_jax.methods import optimizers

MATRIX = np.ones((2, 2), np.float32)
PARAMS = {"first": {"kernel": MATRIX, "bias": MATRIX[0]}, "linear": {"kernel": MATRIX}}


def test_label_parameters_separates_kernels_and_skip_connections():
    expected = {"first": {"kernel": "matrix", "bias": "other"}, "linear": {"kernel": "linear"}}
    assert optimizers.label_parameters(PARAMS) == expected


def test_schedule_warms_up_then_decays_to_zero():
    schedule = compile_quickly(optimizers.build_schedule(2.0, 100, 0.6))
    rates = schedule(np.array([0, 4, 60, 80, 100]))
    np.testing.assert_allclose(rates, [0.4, 2, 2, 1, 0], atol=1e-6)


def test_cosine_optimizer_starts_at_learning_rate():
    hyper = {"learning_rate": 0.5, "weight_decay": 0.0}
    optimizer = optimizers.build_cosine_optimizers(hyper, 10)["all"]
    compute_update = compile_quickly(lambda x: optimizer.update(x, optimizer.init(x), x)[0])
    np.testing.assert_allclose(compute_update(MATRIX), -0.5, rtol=1e-4)


@pytest.mark.parametrize(
    "build_optimizers", [optimizers.build_adam_optimizers, optimizers.build_muon_optimizers]
)
def test_weight_decay_applies_only_to_matrix_label(build_optimizers):
    hyper = {"learning_rate": 0.5, "weight_decay": 0.1}
    optimizer = optax.partition(build_optimizers(hyper, 10), optimizers.label_parameters)

    @compile_quickly
    def compute_updates(gradients, params):
        return optimizer.update(gradients, optimizer.init(params), params)[0]

    updates = compute_updates(jax.tree.map(np.zeros_like, PARAMS), PARAMS)
    np.testing.assert_allclose(updates["first"]["kernel"], -0.05, rtol=1e-5)
    np.testing.assert_array_equal(updates["first"]["bias"], 0)
    np.testing.assert_array_equal(updates["linear"]["kernel"], 0)
