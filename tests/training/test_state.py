import jax
import numpy as np

from gdrl_jax.training import State, model_keys
from gdrl_jax.training.state import stack_hyperparameters


def test_state_finite_checks_losses_and_parameters():
    weights = np.array([[1.0, 2.0], [np.inf, 0.0], [3.0, 4.0], [5.0, 6.0]])
    losses = np.array([[1.0], [1.0], [np.nan], [1.0]])
    state = State({"weights": weights}, (), {}, np.zeros((4, 2), np.uint32), losses)
    assert state.step == 1
    assert state.finite.tolist() == [0, 3]
    np.testing.assert_equal(state.params_of(3), {"weights": [5.0, 6.0]})


def test_model_keys_depend_only_on_seed_and_differ_from_data_key():
    first, second, repeated = np.asarray(jax.random.key_data(model_keys([7, 8, 7]))).tolist()
    assert first == repeated != second
    assert first != jax.random.key_data(jax.random.key(7)).tolist()


def test_stack_hyperparameters_prefers_sweep_to_hyper_to_defaults():
    defaults = {"a": 1, "b": 1, "c": 1}
    stacked = stack_hyperparameters(defaults, {"b": 2, "c": 2}, {"c": [3, 4]}, seed_count=2)
    np.testing.assert_equal(stacked, {"a": [1, 1], "b": [2, 2], "c": [3, 4]})
    assert all(values.dtype == np.float32 for values in stacked.values())
