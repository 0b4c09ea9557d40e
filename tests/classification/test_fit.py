"""Fitting classifiers with the default method and the controls."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from support import TINY_CLASSIFIER_SETTINGS, draw_sample
from support.classification import (
    assert_survives_round_trip,
    compute_accuracy,
    fit_tiny_classifier,
    make_blobs,
)

import gdrl_jax
from gdrl_jax import InputError, synthetic
from gdrl_jax.classification.fit import align_features_and_labels, fit_on_split
from gdrl_jax.classification.latents import encode_features
from gdrl_jax.classification.linear_encoders import fit_default_encoders
from gdrl_jax.classification.split import split_rows
from gdrl_jax.classification.training import TrainingJob
from gdrl_jax.classification.validation import LabeledRows, score_latents

JOB = TrainingJob(TINY_CLASSIFIER_SETTINGS, seed=0, progress_label=None)


def compute_centroid_accuracy(encoder, rows):
    return score_latents(rows.map(lambda x: encode_features(encoder, x))).score.top1


@pytest.mark.slow
def test_default_under_strong_noise_beats_controls_and_is_calibrated():
    sample = draw_sample(synthetic.hidden_identities(40, 128, gain=1.5), 3000)
    x, labels = sample.views["x"], sample.domain
    settings = gdrl_jax.ClassifierSettings(epochs=1, least_steps=500, classifier_hidden=64)
    classifiers = {
        method: fit_tiny_classifier(x[:1500], labels[:1500], method=method, settings=settings)
        for method in ("default", "lda", "pca")
    }
    accuracies = {
        method: compute_accuracy(classifier, x[1500:], labels[1500:])
        for method, classifier in classifiers.items()
    }
    assert accuracies["default"] > max(accuracies["lda"] + 0.1, accuracies["pca"] + 0.3)
    mean_confidence = classifiers["default"].label(x[1500:]).probability.mean()
    assert mean_confidence == pytest.approx(accuracies["default"], abs=0.05)


@pytest.mark.slow
def test_default_separates_identities_that_differ_only_in_noise_scale():
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 3
    rotation = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    scales = np.where(np.arange(6) // 2 == labels[:, None], 6, 1)
    x = rng.normal(size=(1200, 6)) * scales @ rotation
    classifier = fit_tiny_classifier(x[:600], labels[:600])
    assert compute_accuracy(classifier, x[600:], labels[600:]) > 0.85


@pytest.mark.slow
def test_default_separates_two_multimodal_identities():
    modes = np.arange(800) % 8
    x = np.outer(modes, np.ones(8)) * 4 + np.random.default_rng(1).normal(size=(800, 8))
    labels = modes // 2 % 2
    settings = dataclasses.replace(TINY_CLASSIFIER_SETTINGS, least_steps=1000)
    classifier = fit_tiny_classifier(x[:400], labels[:400], settings=settings)
    assert compute_accuracy(classifier, x[400:], labels[400:]) > 0.95


def test_fit_default_encoders_uses_noise_axes_if_only_noise_scale_differs():
    labels = np.arange(348) % 3
    scales = np.where(np.arange(6) // 2 == labels[:, None], 6, 1)
    x = (np.random.default_rng(0).normal(size=(348, 6)) * scales).astype("f")
    x -= x[:48].mean(0)
    rows = LabeledRows(x[:48], labels[:48].astype("i"), x[48:], labels[48:])
    candidate, extended_candidate = fit_default_encoders(rows, JOB)
    assert candidate.choices["noise_axes"] == 6
    assert compute_centroid_accuracy(candidate.encoder, rows) > 0.7  # LDA alone is at about 1/3
    latents = encode_features(candidate.encoder, x)
    extended_latents = encode_features(extended_candidate.encoder, x)
    np.testing.assert_allclose(extended_latents[:, JOB.settings.factors :], latents, atol=1e-4)


def test_fit_default_encoders_skips_noise_axes_with_one_row_per_identity():
    x, labels = make_blobs()
    x = (x - x[:3].mean(0)).astype("f")
    rows = LabeledRows(x[:3], labels[:3], x[3:], labels[3:])
    for candidate in fit_default_encoders(rows, JOB):
        assert candidate.choices["noise_axes"] == 0
        assert compute_centroid_accuracy(candidate.encoder, rows) == 1


@pytest.mark.parametrize(
    ("method", "encoder_kind"),
    [("default", "linear"), ("lda", "linear"), ("pca", "linear"), ("raw", "none")],
)
def test_fit_classifier_separates_blobs_and_survives_round_trip(method, encoder_kind, tmp_path):
    x, labels = make_blobs()
    new_x, _ = make_blobs(seed=1)
    classifier = fit_tiny_classifier(x, labels, method=method)
    assert classifier.identities == (0, 1, 2)
    assert classifier.encoder.kind == encoder_kind
    assert classifier.summary["rows"] == {"training": 48, "validation": 12}
    assert compute_accuracy(classifier, new_x, labels) == 1
    assert_survives_round_trip(classifier, new_x, tmp_path)


def test_fit_classifier_reports_progress_only_when_verbose(capsys):
    fit_tiny_classifier(*make_blobs(), method="raw")
    assert capsys.readouterr().err == ""
    fit_tiny_classifier(*make_blobs(), method="raw", verbose=True)
    output = capsys.readouterr().err
    assert output.startswith("Training on ")
    assert "raw, classifier: step 200/200" in output
    assert "s per epoch, 2 runs in parallel" in output


def test_fit_classifier_restores_best_head_from_checkpoint(tmp_path, capsys):
    x, labels = make_blobs()
    with pytest.raises(KeyboardInterrupt), gdrl_jax.resumable(tmp_path):
        expected = fit_tiny_classifier(x, labels, method="raw")
        raise KeyboardInterrupt
    with gdrl_jax.resumable(tmp_path):
        resumed = fit_tiny_classifier(x, labels, method="raw", verbose=True)
    assert "resumed at step 200/200" in capsys.readouterr().err
    assert resumed.summary == expected.summary
    pd.testing.assert_frame_equal(resumed.probabilities(x), expected.probabilities(x))


def test_fit_on_split_ignores_test_rows():
    x, labels = make_blobs(78)  # 48 training rows as in other tests, which shares their programs
    split = split_rows(range(78), labels)
    corrupted_x, corrupted_labels = x.copy(), labels.copy()
    corrupted_x[split.test] = 1e6
    corrupted_labels[split.test] = 0
    expected, actual = (
        fit_on_split(align_features_and_labels(*data), split, "default", JOB)
        for data in [(x, labels), (corrupted_x, corrupted_labels)]
    )
    pd.testing.assert_frame_equal(actual.probabilities(x), expected.probabilities(x))


@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda x: x * 1e-30, id="tiny-scale"),
        pytest.param(lambda x: x + 1e12, id="large-offset"),
        pytest.param(lambda x: x * np.array([1e-4, 1e-4, 1e-4, 1e4, 1e4, 1e4]), id="mixed-scales"),
        pytest.param(
            lambda x: np.hstack([x, x, np.full((len(x), 2), 0.1)]), id="duplicate-and-constant"
        ),
        pytest.param(lambda x: (x > 4).astype(int), id="binary"),
    ],
)
def test_fit_classifier_tolerates_column_units_and_redundant_columns(transform):
    x, labels = make_blobs()
    new_x, _ = make_blobs(seed=1)
    classifier = fit_tiny_classifier(transform(x), labels)
    assert compute_accuracy(classifier, transform(new_x), labels) == 1


@pytest.mark.slow
def test_fit_classifier_accepts_one_training_row_per_identity():
    x, labels = make_blobs()
    assert compute_accuracy(fit_tiny_classifier(x[:5], labels[:5]), x, labels) == 1


def test_frames_align_by_id_and_column_name_and_arrays_by_position(tmp_path):
    x, labels = make_blobs()
    frame = pd.DataFrame(x, [f"s{index}" for index in range(60)], [*"abcdef"])
    names = pd.Series(np.array(["x", "007", "NA"])[labels], frame.index)
    classifier = fit_tiny_classifier(frame, names)
    reversed_classifier = fit_tiny_classifier(frame[::-1], names)
    probabilities = classifier.probabilities(frame.iloc[:, ::-1])
    pd.testing.assert_frame_equal(probabilities, reversed_classifier.probabilities(frame))
    pd.testing.assert_series_equal(probabilities.idxmax(axis=1), names)
    np.save(tmp_path / "x.npy", x)
    np.testing.assert_array_equal(classifier.probabilities(tmp_path / "x.npy"), probabilities)
    ranked = classifier.label(frame, top=9).filter(like="probability")
    np.testing.assert_array_equal(ranked, -np.sort(-probabilities.to_numpy()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: fit_tiny_classifier(x, y, method="PCA"), "Unknown method 'PCA'"),
        (lambda x, y: fit_tiny_classifier(x, None), "labels is required"),
        (lambda x, y: fit_tiny_classifier(x, np.arange(60)), "no validation rows"),
        (lambda x, y: fit_tiny_classifier(0 * x, y), "same values"),
        (lambda x, y: gdrl_jax.ClassifierSettings(jitter=()), "jitter"),
    ],
)
def test_fit_classifier_rejects_invalid_input(call, message):
    with pytest.raises(InputError, match=message):
        call(*make_blobs())
