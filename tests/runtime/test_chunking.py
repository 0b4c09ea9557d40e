import flax.linen as nn
import numpy as np
import pytest

from gdrl_jax.runtime.chunking import apply_to_rows

PARAMS = {"params": {"scale": np.float32(2)}}
TRACED_SHAPES = []


class Scaler(nn.Module):
    """Records the shape of its input whenever it is traced."""

    def setup(self):
        self.scale = self.param("scale", nn.initializers.ones, ())

    def __call__(self, x):
        TRACED_SHAPES.append(x.shape)
        return self.scale * x

    def combine(self, views, offsets):
        return {"sum": self.scale * views["a"] + offsets[:, None], "first": views["a"][:, 0]}


def build_rows(row_count, column_count):
    return np.arange(row_count * column_count, dtype=np.float32).reshape(row_count, column_count)


@pytest.mark.parametrize(
    ("column_count", "chunk_size"), [(3, 4096), (2**11, 1024), (2**16 + 1, 32)]
)
def test_apply_to_rows_compiles_one_bounded_shape_for_any_row_count(column_count, chunk_size):
    TRACED_SHAPES.clear()
    for row_count in (1, chunk_size, 2 * chunk_size + 1):
        x = build_rows(row_count, column_count)
        np.testing.assert_array_equal(apply_to_rows(Scaler(), PARAMS, x), 2 * x, strict=True)
    assert tuple(TRACED_SHAPES) == ((chunk_size, column_count),)


def test_apply_to_rows_calls_named_method_on_pytrees():
    x = build_rows(5000, 2)
    offsets = np.arange(5000, dtype=np.float32)
    outputs = apply_to_rows(Scaler(), PARAMS, {"a": x}, offsets, method="combine")
    np.testing.assert_equal(outputs, {"sum": 2 * x + offsets[:, None], "first": x[:, 0]})
    assert all(isinstance(output, np.ndarray) for output in outputs.values())
