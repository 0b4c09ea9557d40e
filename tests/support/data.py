"""A reference table, and helper functions for the tests of the table readers."""

import numpy as np
import pandas as pd

from gdrl_jax.data.alignment import align_views
from gdrl_jax.io import tables

# The ids and column names look like numbers or missing values, or are not ASCII.
REFERENCE_CSV = "id,1e5,NA,größe\n007,1.5,2,1250.25\nNA,3,-4,\nMüller,5,6,0.5\n東京,-0.25,8,7\n"
GERMAN_CSV = REFERENCE_CSV.replace(",", ";").replace(".", ",")
REFERENCE_IDS = ["007", "NA", "Müller", "東京"]
REFERENCE_COLUMNS = ["1e5", "NA", "größe"]
REFERENCE_FRAME = pd.DataFrame(
    [[1.5, 2, 1250.25], [3, -4, np.nan], [5, 6, 0.5], [-0.25, 8, 7]],
    REFERENCE_IDS,
    REFERENCE_COLUMNS,
    float,
)


def read_numeric_tables(*arguments, **options):
    """Read and validate views as the command does, and return the tables by view name."""
    views = tables.read_views(list(map(str, arguments)), **options)
    return align_views(views, allow_missing=True).tables


def write_file(directory, content, name="view.csv"):
    """Write text or bytes without newline translation, and return the path."""
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def assert_reads_as_reference(argument):
    """Assert that the view equals `REFERENCE_FRAME`, up to the order of rows and columns."""
    (table,) = read_numeric_tables(argument).values()
    assert sorted(table.ids) == sorted(REFERENCE_IDS)
    assert sorted(table.columns) == sorted(REFERENCE_COLUMNS)
    actual = pd.DataFrame(table.take(np.arange(4)), table.ids, table.columns)
    np.testing.assert_array_equal(actual.loc[REFERENCE_IDS, REFERENCE_COLUMNS], REFERENCE_FRAME)
