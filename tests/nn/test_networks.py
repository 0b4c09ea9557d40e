import numpy as np
from support.methods import KEY, compile_quickly

from gdrl_jax.nn.networks import ViewDecoders, shapes_of


def test_shapes_of_sorts_views_and_drops_row_axis():
    views = {"b": np.zeros((5, 4)), "a": np.zeros((5, 2, 3))}
    assert shapes_of(views) == (("a", (2, 3)), ("b", (4,)))


def test_view_decoders_use_separate_inputs():
    decoders = ViewDecoders((("image", (2, 3)), ("table", (4,))), hidden=8)
    view_latents = np.ones((2, 5, 3), np.float32)
    params = compile_quickly(decoders.init)(KEY, view_latents)
    decode = compile_quickly(decoders.apply)
    before = decode(params, view_latents)
    after = decode(params, view_latents * np.float32([1, 2])[:, None, None])
    assert (before["image"].shape, before["table"].shape) == ((5, 2, 3), (5, 4))
    np.testing.assert_array_equal(before["image"], after["image"])
    assert not np.allclose(before["table"], after["table"])
