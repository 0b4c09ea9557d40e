import anndata
import mudata
import numpy as np
import pytest
from scipy import sparse
from support import build_frame

from gdrl_jax import InputError
from gdrl_jax.data import conversion
from gdrl_jax.data.alignment import align_views

FRAME = build_frame("x", np.arange(12).reshape(4, 3))
COLUMNS = tuple(FRAME)


def test_anndata_becomes_single_view():
    table = align_views(anndata.AnnData(FRAME)).tables[conversion.DEFAULT_VIEW_NAME]
    np.testing.assert_array_equal(table.values, FRAME)
    assert (list(table.ids), table.columns) == (list(FRAME.index), COLUMNS)


def test_mudata_modalities_become_views():
    modalities = {name: anndata.AnnData(FRAME.add_prefix(name)) for name in ("rna", "protein")}
    assert list(align_views(mudata.MuData(modalities)).tables) == ["protein", "rna"]


def test_convert_to_table_rejects_anndata_without_x():
    with pytest.raises(InputError, match="View 'v' has no X"):
        conversion.convert_to_table("v", anndata.AnnData(obs=FRAME))


@pytest.mark.parametrize(("dtype", "expected"), [(np.float32, np.float32), (int, np.float64)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_convert_to_numeric_keeps_float32(convert, dtype, expected):
    table = conversion.build_table("v", convert(FRAME.to_numpy(dtype)))
    assert conversion.convert_to_numeric(table).values.dtype == expected


def test_convert_to_numeric_rejects_complex_sparse_matrix():
    with pytest.raises(InputError, match="holds complex128 values"):
        conversion.convert_to_numeric(conversion.build_table("v", sparse.eye_array(2) * 1j))


@pytest.mark.parametrize(
    ("view", "allow_missing", "message"),
    [
        (FRAME.to_numpy()[:, 1:], True, "has 2 columns; the model needs 3"),
        (FRAME[["x0", "x1"]], False, "1 of 3: 'x2'.*right view"),
        (FRAME.T, True, "3 of 3.*among its row ids"),
    ],
)
def test_select_model_columns_rejects_mismatched_view(view, allow_missing, message):
    table = conversion.convert_to_table("v", view)
    with pytest.raises(InputError, match=message):
        conversion.select_model_columns(table, COLUMNS, COLUMNS, allow_missing)
