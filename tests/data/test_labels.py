import numpy as np
import pandas as pd
import pytest
from support import build_frame

from gdrl_jax import InputError
from gdrl_jax.data.alignment import align_views
from gdrl_jax.data.labels import align_labels, check_label_orientation

FRAME = build_frame("x", np.ones((3, 2)))
LABELS = pd.DataFrame({"age": [30, 10]}, ["s2", "s0"])


def test_align_labels_fills_absent_ids_with_nan():
    np.testing.assert_array_equal(align_labels(LABELS, FRAME.index)["age"], [10, np.nan, 30])


def test_check_label_orientation_detects_transposed_view():
    check_label_orientation(LABELS, align_views({"v": FRAME}))
    with pytest.raises(InputError, match=r"No id of the labels.*--transposed v"):
        check_label_orientation(LABELS, align_views({"v": FRAME.T}))
