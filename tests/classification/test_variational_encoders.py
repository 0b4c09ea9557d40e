"""The first phase of the published method and its baselines."""

import dataclasses

import jax
import numpy as np
import pytest
from support import TINY_CLASSIFIER_SETTINGS
from support.classification import assert_survives_round_trip, fit_tiny_classifier, make_blobs

from gdrl_jax.batch import Batch
from gdrl_jax.classification.latents import encode_features
from gdrl_jax.classification.training import TrainingJob
from gdrl_jax.classification.validation import LabeledRows
from gdrl_jax.classification.variational_encoders import (
    VARIATIONAL_METHODS,
    build_variational_method,
    extract_encoder,
    fit_variational_encoders,
)
from gdrl_jax.methods import dependent_noise
from gdrl_jax.nn.variational import GRUEncoder, WideColumnDecoder

SETTINGS = dataclasses.replace(TINY_CLASSIFIER_SETTINGS, jacobian=(0.1,))


@pytest.fixture(scope="module")
def mlp_classifier():
    return fit_tiny_classifier(*make_blobs(), method="MCRL", settings=SETTINGS)


@pytest.mark.parametrize("name", VARIATIONAL_METHODS)
def test_build_variational_method_selects_encoder_and_noise_dimension(name):
    method = build_variational_method(name, 6, factor_count=4, hidden=8, jacobian_rows=2)
    batch = Batch.of({"x": np.zeros((5, 6), "f")})
    params = jax.eval_shape(method.init, jax.random.key(0), batch)
    assert jax.eval_shape(method.encode, params, batch).shape == (5, 4)
    assert ("GRUCell_0" in params["encoder"]["params"]) == (name == "GRU")
    assert bool(jax.tree.leaves(params["noise_prior"])) == (name != "MCRL")
    noise_dim = 6 if name == "IndVAE" else 4
    noise_shapes = [x.shape for x in jax.tree.leaves(params["noise_encoder"])]
    assert (8, 2 * noise_dim) in noise_shapes


def test_mlp_classifier_survives_round_trip(mlp_classifier, tmp_path):
    assert mlp_classifier.encoder.kind == "MLP"
    assert mlp_classifier.summary["factors"] == SETTINGS.factors
    assert mlp_classifier.summary["chosen"]["jacobian"] == 0.1
    assert_survives_round_trip(mlp_classifier, make_blobs()[0], tmp_path)


def test_gru_classifier_survives_round_trip(mlp_classifier, tmp_path):
    """The GRU has random weights, because its training step is slow to compile."""
    x = make_blobs()[0].astype("f")
    method = build_variational_method("GRU", 6, SETTINGS.factors, SETTINGS.hidden, jacobian_rows=2)
    shapes = jax.eval_shape(method.init, jax.random.key(0), Batch.of({"x": x}))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape).astype("f"), shapes)
    encoder = extract_encoder("GRU", SETTINGS, params)
    assert encoder.kind == "GRU"
    assert_survives_round_trip(dataclasses.replace(mlp_classifier, encoder=encoder), x, tmp_path)


def test_fit_variational_encoders_ignores_labels():
    x, labels = make_blobs(48)  # as many as `mlp_classifier` trains on, which shares its programs
    job = TrainingJob(SETTINGS, seed=0, progress_label=None)

    def fit_and_encode(labels):
        rows = LabeledRows(x.astype("f"), labels, x.astype("f"), labels)
        (candidate,) = fit_variational_encoders("MCRL", rows, job)
        return encode_features(candidate.encoder, x)

    np.testing.assert_array_equal(fit_and_encode(labels), fit_and_encode(np.sort(labels)))


@pytest.mark.slow
def test_jacobian_penalty_from_subsampled_rows_is_unbiased():
    x = make_blobs(8)[0].astype("f")
    key = jax.random.key(0)
    exact = dependent_noise(6, 2, hidden=8, jacobian_rows=None)
    subsampled = dependent_noise(6, 2, hidden=8, jacobian_rows=2)
    params = jax.jit(exact.init)(key, Batch.of({"x": x}))

    def compute_mean_penalty(method):
        def compute_penalty(shift, key):
            batch = Batch.of({"x": jax.numpy.roll(x, shift, 0)})
            return method.loss(params, method.hyper, batch, key, 0)[1]["jacobian"]

        penalties = jax.jit(jax.vmap(compute_penalty))(np.arange(4000), jax.random.split(key, 4000))
        return float(penalties.mean())

    assert compute_mean_penalty(subsampled) == pytest.approx(compute_mean_penalty(exact), rel=0.02)


def test_gru_encoder_depends_on_every_column():
    key, x = jax.random.key(0), np.ones(11, "f")
    encoder = GRUEncoder(2, 4, chunks=3)
    assert " qr[" not in str(jax.make_jaxpr(encoder.init)(key, x))  # LAPACK's QR can deadlock
    jacobian = jax.jit(lambda: jax.jacfwd(encoder.apply, 1)(encoder.init(key, x), x)[0])()
    assert np.all(jacobian != 0)


def test_wide_column_decoder_has_diagonal_noise_jacobian():
    key, x = jax.random.key(0), np.ones(11, "f")
    decoder = WideColumnDecoder(4)
    jacobian = jax.jit(lambda: jax.jacfwd(decoder.apply, 2)(decoder.init(key, x, x), x, x))()
    np.testing.assert_array_equal(jacobian != 0, np.eye(11, dtype=bool))
