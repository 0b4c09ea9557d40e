import jax
import numpy as np
import pytest

from gdrl_jax.batch import Batch

X = np.array([[1, 2], [3, np.nan], [5, 6], [7, 8]], np.float32)
WEIGHTS = np.array([1, 2, 1, 0], np.float32)


def build_batch():
    return Batch.of({"a": X}, {"a": np.isfinite(X).astype(np.float32)}, WEIGHTS)


def test_batch_defaults_to_observed_rows_of_one_domain():
    batch = jax.jit(Batch.of)({"a": X})
    assert batch.masks["a"].tolist() == [[1]] * 4
    assert batch.weights.tolist() == [1] * 4
    assert batch.get_domains().tolist() == [0] * 4


def test_batch_ignores_missing_values_and_rows_of_zero_weight():
    @jax.jit
    def evaluate():
        batch = build_batch()
        return batch.table(), batch.squared_errors({"a": np.ones_like(X)})["a"]

    table, error = evaluate()
    np.testing.assert_array_equal(table, np.nan_to_num(X))
    assert error == pytest.approx((1 + 2 * 4 + 41) / 4)


def test_batch_statistics_are_independent_of_sharding():
    def compute_statistics(batch):
        head = batch.take_first_rows(2)
        noise = batch.sample_normal(jax.random.key(0), 3, 2)
        return head.mean(head.table()), batch.mean(noise)

    @jax.jit
    def evaluate():
        batch = build_batch()
        shards = jax.tree.map(lambda x: x.reshape(2, 2, *x.shape[1:]), batch.replace(axis="shard"))
        return compute_statistics(batch), jax.vmap(compute_statistics, axis_name="shard")(shards)

    expected, sharded = jax.device_get(evaluate())
    np.testing.assert_allclose(expected[0], [7 / 3, 2 / 3], rtol=1e-6)
    assert expected[1].shape == (3, 2)
    for expected_value, shard_values in zip(expected, sharded, strict=True):
        np.testing.assert_allclose(shard_values, [expected_value] * 2, atol=1e-6)
