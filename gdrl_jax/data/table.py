"""`Table`, the values and names of one dense or sparse view."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.errors import InputError, format_names

_QUICK_CHECK_NAME_COUNT = 100


def check_unique(source_name: str, kind: str, names: pd.Index) -> None:
    """Raise an `InputError` if `names` has duplicates. `kind` says what they are, such as "id"."""
    if names.has_duplicates:
        duplicates = format_names(names[names.duplicated()].unique())
        raise InputError(f"{source_name} repeats the {kind} {duplicates}. Make each {kind} unique.")


def find_common_names(names: pd.Index, others: pd.Index | Sequence[str]) -> pd.Index:
    """Return the `names` that occur in `others`, in their order."""
    # `isin` takes seconds for a million Arrow-backed strings.
    return names[pd.Index(others).unique().get_indexer(names) >= 0]


def has_common_name(names: pd.Index, others: pd.Index | Sequence[str]) -> bool:
    """Return whether any of `names` occurs in `others`."""
    others = pd.Index(others)
    head = slice(_QUICK_CHECK_NAME_COUNT)  # usually holds a match, which saves the full comparison
    if len(find_common_names(names[head], others[head])):
        return True
    return len(find_common_names(names, others)) > 0


class DigestInputs(NamedTuple):
    """The content that identifies a table, as the arguments of `compute_digest`."""

    arrays: list[np.ndarray]
    names: list[object]


class Table(NamedTuple):
    """One view, with samples in rows.

    Attributes:
        source_name: How messages name the table, such as its path.
        values: `[rows, columns]`, an array or a CSR matrix with NaN for a missing value. Before
            `convert_to_numeric` it may also be a DataFrame.
        ids: The row ids, or None for an input without names, such as an array.
        columns: The column names, or None for an input without names.
        notes: Messages for the user about changes that were made to the input.
    """

    source_name: str
    values: Any
    ids: pd.Index | None
    columns: tuple[str, ...] | None
    notes: tuple[str, ...] = ()

    @property
    def is_sparse(self) -> bool:
        """Whether `values` is a sparse matrix, whose unstored entries are 0."""
        return not isinstance(self.values, np.ndarray | pd.DataFrame)

    @property
    def stored_values(self) -> np.ndarray:
        """`[rows, columns]` for a dense table, and `[stored entries]` for a sparse one."""
        return self.values.data if self.is_sparse else self.values

    def get_digest_inputs(self) -> DigestInputs:
        """Return the arrays and names that distinguish this table from any other."""
        sparse_indices = [self.values.indices, self.values.indptr] if self.is_sparse else []
        ids = [] if self.ids is None else self.ids.tolist()
        return DigestInputs([self.stored_values, *sparse_indices], [*self.get_column_names(), *ids])

    def get_column_names(self) -> tuple[str, ...]:
        """Return the column names, or "0", "1", ... if the table has none."""
        return self.columns or tuple(map(str, range(self.values.shape[1])))

    def with_note(self, note: str) -> Table:
        """Return the table with `note` appended to its notes."""
        return self._replace(notes=(*self.notes, note))

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows with the indices `rows` as a dense float64 array."""
        x = self.values[rows].astype(float, copy=False)
        return x.toarray() if self.is_sparse else x

    def count_missing(self) -> np.ndarray:
        """Return `[rows]`, the number of missing values in each row."""
        is_missing = np.isnan(self.stored_values)
        if not self.is_sparse:
            return is_missing.sum(1)
        cumulative_counts = np.searchsorted(np.flatnonzero(is_missing), self.values.indptr)
        return np.diff(cumulative_counts)

    def transpose(self) -> Table:
        """Return the table with its rows and columns, and their names, exchanged."""
        values = self.values.T.tocsr() if self.is_sparse else self.values.T
        if self.ids is None:
            return self._replace(values=values)
        return self._replace(
            values=values, ids=pd.Index(self.get_column_names()), columns=tuple(map(str, self.ids))
        )

    def with_columns(self, names: Sequence[str]) -> Table:
        """Return the table with the columns `names`, in order. An absent column is all NaN."""
        current_names = self.get_column_names()
        if tuple(names) == current_names:
            return self
        indices = pd.Index(current_names).get_indexer(pd.Index(names))  # -1 where absent
        values = self.values
        if isinstance(values, pd.DataFrame):
            values = values.set_axis(range(len(current_names)), axis=1).reindex(columns=indices)
        elif not self.is_sparse:
            values = values[:, indices]
            values[:, indices < 0] = np.nan
        else:
            from scipy import sparse  # deferred: the import is slow, and dense views do not need it

            if (indices < 0).any():  # append a NaN column, which the index -1 then selects
                nan_column = sparse.csr_array(np.full((values.shape[0], 1), np.nan, values.dtype))
                values = sparse.hstack([values, nan_column], "csr")
            values = values[:, indices]
        return self._replace(values=values, columns=tuple(names))

    def describe_entry(self, row: int, column: int) -> str:
        """Return the location of the entry at these indices, by name, for an error message."""
        row_id = str(row if self.ids is None else self.ids[row])
        return f"{self.source_name}, row {row_id!r}, column {self.get_column_names()[column]!r}"

    def reject_entries(
        self, predicate: Callable[[np.ndarray], np.ndarray], description: str, hint: str
    ) -> None:
        """Raise an `InputError` that names the first invalid stored entry, if there is one.

        Args:
            predicate: Maps `stored_values` to a mask that is true where a value is invalid.
            description: What is wrong with such an entry, as in "is infinite".
            hint: How to fix it, as a sentence without the final period.
        """
        is_invalid = predicate(self.stored_values)
        if not is_invalid.any():
            return
        flat_index = int(is_invalid.argmax())
        if self.is_sparse:
            row = int(np.searchsorted(self.values.indptr, flat_index, "right")) - 1
            column = self.values.indices[flat_index]
        else:
            row, column = divmod(flat_index, is_invalid.shape[1])
        location = self.describe_entry(row, column)
        raise InputError(f"{location} {description} (such entries: {is_invalid.sum()}). {hint}.")
