"""Temperature scaling, against exact answers."""

import numpy as np
import pytest

from gdrl_jax.classification.validation import score_logits


def test_score_logits_recovers_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(20_000, 5)).astype("f")
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert score_logits(logits / 300, labels).inverse_temperature == pytest.approx(300, rel=0.04)


def test_score_logits_smooths_labels_of_error_free_set():
    labels = np.arange(8) % 2
    score = score_logits(np.eye(2, dtype="f")[labels], labels)
    # With 8 rows the smoothing is 0.1, and half of it falls on the wrong identity.
    assert score.inverse_temperature == pytest.approx(np.log(0.95 / 0.05), rel=0.02)
