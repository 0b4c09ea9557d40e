import jax
import numpy as np
import pytest
from support.methods import compile_quickly, sample_normal, sample_params

from gdrl_jax.nn.variational import ColumnDecoder, GRUEncoder, WideColumnDecoder


@pytest.mark.parametrize("decoder_class", [ColumnDecoder, WideColumnDecoder])
def test_column_decoder_uses_one_noise_latent_per_column(decoder_class):
    decoder, factors, noise = decoder_class(hidden=4), np.ones(2), np.ones(3)
    params = sample_params(decoder.init, factors, noise)
    differentiate = compile_quickly(jax.jacfwd(decoder.apply, (1, 2)))
    factor_jacobian, noise_jacobian = jax.device_get(differentiate(params, factors, noise))
    assert (factor_jacobian != 0).all()
    np.testing.assert_array_equal(noise_jacobian != 0, np.eye(3))


def test_gru_encoder_pads_columns_with_zeros():
    encoder, x = GRUEncoder(units=2, hidden=4, chunks=3), sample_normal(0, 5, 7)
    params, encode = sample_params(encoder.init, x), compile_quickly(encoder.apply)
    mean, std = jax.device_get(encode(params, x))
    assert mean.shape == (5, 2) and (std > 0).all()
    np.testing.assert_allclose(encode(params, np.pad(x, ((0, 0), (0, 2)))), (mean, std), atol=1e-6)
