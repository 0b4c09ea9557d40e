"""Loading, saving and evaluating a trained classifier."""

import pandas as pd
import pytest
from support import ROOT, run_python
from support.classification import fit_tiny_classifier, make_blobs

import gdrl_jax
from gdrl_jax import InputError

# Written by the first version with this format. These files must never be regenerated.
FORMAT3_DIRECTORY = ROOT / "tests/format3"
LABEL_SCRIPT = """
import sys
import gdrl_jax
print(*gdrl_jax.load_classifier(sys.argv[1]).label(sys.argv[2]).identity)
forbidden = {"torch", "optax", "distrax", "gdrl_jax.training", "gdrl_jax.methods"}
assert not forbidden & sys.modules.keys()
"""


@pytest.fixture(scope="module")
def classifier():
    return fit_tiny_classifier(*make_blobs(), method="lda")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda classifier, x: classifier.label(x[:, :5]), "5 columns; the model needs 6"),
        (lambda classifier, x: classifier.label(x * 1e30), "too far outside"),
        (lambda classifier, x: classifier.label(x, top=0), "top"),
        (lambda classifier, x: classifier.label(ROOT / "docs/two-shapes.png"), "no image model"),
        (lambda classifier, x: classifier.label("absent.png"), "No such file.*: absent.png"),
    ],
)
def test_label_rejects_invalid_input(classifier, call, message):
    x, _ = make_blobs()
    with pytest.raises(InputError, match=message):
        call(classifier, x)


def test_load_of_wrong_model_kind_names_the_right_command(classifier, tmp_path):
    classifier.save(tmp_path)
    with pytest.raises(InputError, match="gdrl classify"):
        gdrl_jax.load(tmp_path)
    with pytest.raises(InputError, match="gdrl transform"):
        gdrl_jax.load_classifier(ROOT / "tests/format1")


@pytest.mark.parametrize("method", ["default", "published", "GRU", "raw"])
def test_format3_classifier_keeps_probabilities_after_round_trip(method, tmp_path):
    expected = pd.read_csv(FORMAT3_DIRECTORY / f"{method}.csv", index_col="id")
    gdrl_jax.load_classifier(FORMAT3_DIRECTORY / method).save(tmp_path)
    actual = gdrl_jax.load_classifier(tmp_path).probabilities(FORMAT3_DIRECTORY / "features.csv")
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-4)


def test_load_and_label_import_no_training_code():
    process = run_python(
        "-c", LABEL_SCRIPT, FORMAT3_DIRECTORY / "published", FORMAT3_DIRECTORY / "features.csv"
    )
    assert process.returncode == 0, process.stderr
    expected = pd.read_csv(FORMAT3_DIRECTORY / "published.csv", index_col="id").idxmax(axis=1)
    assert process.stdout.split() == expected.tolist()
