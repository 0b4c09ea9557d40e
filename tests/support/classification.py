"""Helper functions for the tests of person identification."""

import numpy as np

import gdrl_jax
from support import TINY_CLASSIFIER_SETTINGS


def make_blobs(row_count=60, column_count=6, identity_count=3, seed=0):
    """Return features in well-separated Gaussian clusters, and their integer labels."""
    labels = np.arange(row_count) % identity_count
    noise = np.random.default_rng(seed).normal(size=(row_count, column_count))
    return 8 * np.eye(column_count)[labels] + noise, labels


def fit_tiny_classifier(data, labels=None, **options):
    """Call `fit_classifier`, by default silently and with `TINY_CLASSIFIER_SETTINGS`."""
    defaults = {"settings": TINY_CLASSIFIER_SETTINGS, "verbose": False}
    return gdrl_jax.fit_classifier(data, labels, **defaults | options)


def compute_accuracy(classifier, features, labels):
    """Return the top-1 accuracy."""
    return np.mean(classifier.label(features).identity.to_numpy() == labels)


def assert_survives_round_trip(classifier, features, directory):
    """Assert that saving to `directory` and loading leave the probabilities unchanged."""
    classifier.save(directory)
    loaded = gdrl_jax.load_classifier(directory)
    assert loaded.identities == classifier.identities
    assert loaded.encoder.kind == classifier.encoder.kind
    np.testing.assert_array_equal(
        loaded.probabilities(features), classifier.probabilities(features)
    )


def create_empty_files(root, *relative_paths):
    """Create empty files, and their parent directories, under `root`."""
    for relative_path in relative_paths:
        path = root / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
