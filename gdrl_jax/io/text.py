"""Parsing of delimited text tables: a header, then one row for each sample with its id."""

import csv
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from gdrl_jax.data import limits
from gdrl_jax.errors import InputError
from gdrl_jax.io import numbers
from gdrl_jax.io.compression import open_text
from gdrl_jax.io.csv_layout import CsvLayout, detect_layout

_FORMULA_PATTERN = r"[=@\t\r]|[+-](?![\d.]*$)"  # a signed number is not a formula
# The sample from which the layout is detected. The character limit applies above the minimum.
_MIN_LAYOUT_LINE_COUNT, _MAX_LAYOUT_LINE_COUNT = 12, 100
_MAX_LAYOUT_CHARACTER_COUNT = 2**21
_CHUNK_ENTRY_COUNT = 2**23
_MIN_CHUNK_ROW_COUNT = 100
_TOTALS_ID_PATTERN = r"$|(grand )?total|sum"  # an empty id also qualifies
_MIN_ROW_COUNT_ABOVE_TOTALS = 3
_EDGE_HEADERS = [("cause", "effect"), ("from", "to"), ("source", "target")]


class _ParsedBody(NamedTuple):
    layout: CsvLayout
    frame: pd.DataFrame  # indexed by the raw ids; columns are labeled by their index in the file


def escape_formula(name: object) -> str:
    """Return `name` as text, with a leading apostrophe if a spreadsheet would evaluate it."""
    return f"'{name}" if re.match(_FORMULA_PATTERN, str(name)) else str(name)


def escape_formulas(names: pd.Index) -> pd.Index:
    """Apply `escape_formula` to every name, with a fast path for when none needs it."""
    if isinstance(names, pd.MultiIndex):
        return names.map(lambda levels: tuple(map(escape_formula, levels)))
    may_have_formula = names.astype(str).str.match("[=@\t\r+-]").any()
    return names.map(escape_formula) if may_have_formula else names


def _normalize_names(raw_names: pd.Index | list[str]) -> pd.Index:
    """Strip spaces and undo `escape_formula`, so that written names match the original ones."""
    names = pd.Index(raw_names, dtype=str).str.strip()
    if not names.str.startswith("'").any():
        return names
    unescaped = [name[1:] if name == escape_formula(name[1:]) else name for name in names]
    return pd.Index(unescaped, dtype=str)


def _read_layout(source_name: str, file: IO[str], separator: str | None) -> CsvLayout:
    """Detect the layout from the first lines, and rewind `file`."""
    lines: list[str] = []
    character_count = 0
    while len(lines) < _MAX_LAYOUT_LINE_COUNT and (line := file.readline()):
        lines.append(line)
        character_count += len(line)
        if character_count >= _MAX_LAYOUT_CHARACTER_COUNT and len(lines) >= _MIN_LAYOUT_LINE_COUNT:
            break
    file.seek(0)
    return detect_layout(source_name, lines, separator)


def _convert_chunk(chunk: pd.DataFrame, layout: CsvLayout, as_text: bool) -> pd.DataFrame:
    chunk = chunk.copy().set_index(layout.id_column)  # the copy consolidates the columns' arrays
    return chunk if as_text else numbers.parse_numeric_columns(chunk, layout.decimal_mark)


def _read_chunks(file: IO[str], layout: CsvLayout, as_text: bool) -> pd.DataFrame:
    """Parse `file` from its current position, in chunks of bounded size."""
    options: dict[str, Any]
    if as_text:
        options = {"na_values": [""], "dtype": str}
    else:
        # Per-column `na_values` would double the time for a wide table. Instead the ids get a
        # leading space, so that the id NA is not read as a missing value.
        options = {
            "na_values": numbers.MISSING_VALUE_TOKENS,
            "converters": {layout.id_column: " ".__add__},
        }
    column_count = len(layout.column_names)
    reader = pd.read_csv(
        file,
        sep=layout.separator,
        decimal=layout.decimal_mark or ".",
        header=None,
        names=range(column_count),
        index_col=False,
        low_memory=False,
        chunksize=max(_CHUNK_ENTRY_COUNT // column_count, _MIN_CHUNK_ROW_COUNT),
        skipinitialspace=True,
        keep_default_na=False,
        **options,
    )
    chunks = [_convert_chunk(chunk, layout, as_text) for chunk in reader]
    frame = pd.concat(chunks)
    if as_text or len(chunks) == 1:
        return frame
    # A column can be boolean in one chunk, and numeric or text in another.
    return numbers.parse_numeric_columns(frame, decimal_mark="")


def _parse_body(
    source_name: str, file: IO[str], separator: str | None, as_text: bool
) -> _ParsedBody:
    """Detect the layout, and parse the rows below the header."""
    try:
        layout = _read_layout(source_name, file, separator)
        limits.check_column_count(source_name, len(layout.column_names) - 1)
        for _ in range(layout.skipped_line_count):
            file.readline()
        return _ParsedBody(layout, _read_chunks(file, layout, as_text))
    except (csv.Error, pd.errors.ParserError) as error:
        reason = str(error).strip().rpartition(": ")[2]
        # pandas counts lines from the first one below the header.
        reason = re.sub(
            r"line (\d+)", lambda match: f"line {int(match[1]) + layout.skipped_line_count}", reason
        )
        raise InputError(
            f"{source_name} is not a table with one header line: {reason}. Give every row one "
            "field for each column, and quote a field that contains the separator."
        ) from error


def _is_totals_row(frame: pd.DataFrame, index: int) -> bool:
    """Return whether row `index` is named like a total and holds the sums of the rows above it."""
    if index < _MIN_ROW_COUNT_ABOVE_TOTALS:
        return False
    if not re.match(_TOTALS_ID_PATTERN, frame.index[index].lower()):
        return False
    values = frame.select_dtypes("number")
    totals = values.iloc[index].dropna()
    sums = values.iloc[:index].sum()
    return len(totals) > 0 and np.allclose(totals, sums[totals.index], rtol=0.01, atol=0.01)


def _drop_footer(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Drop trailing text lines and a row of totals, which would otherwise be read as samples.

    Returns:
        The remaining rows, and notes for the user on what was dropped.
    """
    notes = []
    data_end = len(frame)  # the index after the last row that has a value
    if data_end and frame.iloc[-1].isna().all():
        data_end = 1 + int(np.flatnonzero(frame.notna().any(axis=1)).max(initial=0))
    if data_end < len(frame):
        # A row without values is prose if its id has more words than that of any sample.
        max_id_space_count = frame.index[:data_end].str.count(" ").max()
        is_prose = frame.index[data_end:].str.count(" ") > max_id_space_count
        if is_prose.any():
            notes.append(f"lines of text below the table that are ignored: {is_prose.sum()}")
            frame = frame[np.append(np.ones(data_end, bool), ~is_prose)]
    if _is_totals_row(frame, data_end - 1):
        notes.append("its last row holds totals, and is ignored")
        frame = frame[np.arange(len(frame)) != data_end - 1]
    return frame, tuple(notes)


def _check_values_are_named(source_name: str, frame: pd.DataFrame, names: pd.Index) -> None:
    """Raise an `InputError` if a row without an id, or a column without a name, has a value."""
    unnamed_rows = np.flatnonzero(frame.index == "")
    invalid_rows = unnamed_rows[frame.iloc[unnamed_rows].notna().any(axis=1)]
    if len(invalid_rows):
        raise InputError(
            f"{source_name}: row {invalid_rows[0] + 1} below the header has no id. Add one."
        )
    unnamed_columns = frame.iloc[:, np.flatnonzero(names == "")]
    invalid_columns = unnamed_columns.columns[unnamed_columns.notna().any()].to_numpy()
    if len(invalid_columns):
        raise InputError(
            f"{source_name}: column {invalid_columns[0] + 1} has no name. Name every column in the "
            "header, and quote a field that contains the separator."
        )


def parse_table(
    source_name: str, file: IO[str], as_text: bool = False, separator: str | None = None
) -> pd.DataFrame:
    """Parse a delimited text table.

    Args:
        source_name: How messages name the file.
        file: Seekable text, at its start.
        as_text: Whether to keep the values as text. Only an empty field is then a missing value.
        separator: The field separator, or None to detect it.

    Returns:
        The values. Ids and column names are text without surrounding spaces. `attrs` holds
        `source_name`, and `notes` on any dropped footer.
    """
    layout, frame = _parse_body(source_name, file, separator, as_text)
    ids = _normalize_names(frame.index.fillna("")).rename("id")
    names = _normalize_names([layout.column_names[int(index)] for index in frame.columns])
    frame, notes = _drop_footer(frame.set_axis(ids))
    _check_values_are_named(source_name, frame, names)
    frame = frame.set_axis(names, axis=1)
    # Spreadsheets export rows and columns that have neither a name nor a value.
    has_id, has_name = frame.index != "", names != ""
    if not has_id.all() or not has_name.all():
        frame = frame.loc[has_id, has_name]
    frame.attrs = {"source_name": source_name, "notes": notes}
    return frame


def read_edges(path: Path) -> list[tuple[str, str]]:
    """Read the `(cause, effect)` node names of a directed graph from a text table.

    A known header is required, because the first edge could otherwise be mistaken for one.
    """
    with open_text(path) as file:
        layout, frame = _parse_body(str(path), file, None, as_text=True)
    header = [name.lower() for name in layout.column_names]
    matches = [names for names in _EDGE_HEADERS if all(header.count(name) == 1 for name in names)]
    if not matches:
        raise InputError(
            f"{path} must start with the header cause,effect (or from,to or source,target), and "
            "then have one edge on each line."
        )
    edge_columns = [header.index(name) for name in matches[0]]
    edges = frame.reset_index()[edge_columns].fillna("").map(str.strip)
    edges = edges[(edges != "").any(axis=1)]
    incomplete_edges = edges[(edges == "").any(axis=1)]
    if len(incomplete_edges):
        node = "".join(incomplete_edges.iloc[0])
        raise InputError(f"{path}: the edge of {node!r} lacks an endpoint. Add it.")
    return [(cause, effect) for cause, effect in edges.to_numpy()]
