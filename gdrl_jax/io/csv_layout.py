"""Detection of the separator, header, id column and decimal mark from a file's first lines."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gdrl_jax.errors import InputError
from gdrl_jax.io import numbers

# In order of preference: bars and spaces also occur inside the fields of ordinary files.
_SEPARATOR_GROUPS = ("\t;,", "| ")
_DECIMAL_POINT_PATTERN = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_NON_INTEGER_PATTERN = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")
_ID_HEADER_PATTERN = re.compile(r"id|sample([ _.]?(id|name))?", re.IGNORECASE)
# The number of columns that each detection step inspects, which bounds its time on wide tables.
_SEPARATOR_SAMPLE_COLUMN_COUNT = 8
_HEADER_SAMPLE_COLUMN_COUNT = 50
_DECIMAL_SAMPLE_COLUMN_COUNT = 200


class CsvRow(NamedTuple):
    """A row with at least one nonempty field."""

    fields: list[str]
    end_line: int  # the 1-based number of its last line; a quoted field can span lines

    @property
    def nonempty_columns(self) -> set[int]:
        """The indices of the nonempty fields."""
        return {index for index, field in enumerate(self.fields) if field}


class CsvLayout(NamedTuple):
    """The parameters for parsing the lines below the header."""

    separator: str
    decimal_mark: str  # "" if the first lines do not determine it
    skipped_line_count: int  # the header and all lines above it
    id_column: int
    column_names: list[str]  # one for each field of a row, including the id


class _SeparatorScore(NamedTuple):
    """How well a separator splits the lines. Scores are compared field by field."""

    consistent_row_count: int  # rows of the most common width, or of one field less
    numeric_fraction: float


def _split_rows(lines: Sequence[str], separator: str) -> list[CsvRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = (CsvRow([field.strip() for field in fields], reader.line_num) for fields in reader)
    return [row for row in rows if any(row.fields)]


def _score_separator(rows: list[CsvRow]) -> _SeparatorScore | None:
    """Score the `rows` that a separator produced, or return None if it leaves most unsplit."""
    width_counts = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    if not width_counts or (len(rows[-1].fields) == 1 and 2 * width_counts.total() <= len(rows)):
        return None
    ((width, row_count),) = width_counts.most_common(1)
    fields = [field for row in rows for field in row.fields[1 : 1 + _SEPARATOR_SAMPLE_COLUMN_COUNT]]
    numeric_fraction = sum(not numbers.is_text(field) for field in fields) / len(fields)
    return _SeparatorScore(row_count + width_counts[width - 1], numeric_fraction)


def _detect_separator(
    source_name: str, lines: Sequence[str], separator: str | None
) -> tuple[str, list[CsvRow]]:
    """Return the best separator and the rows that it produces. A given `separator` is verified."""
    for candidates in [separator] if separator else _SEPARATOR_GROUPS:
        splits = {
            candidate: _split_rows(lines, candidate)
            for candidate in candidates
            if any(candidate in line for line in lines)
        }
        scores = {
            candidate: score
            for candidate, rows in splits.items()
            if (score := _score_separator(rows))
        }
        if scores:
            best = max(scores, key=scores.__getitem__)
            return best, splits[best]
    if not any(line.strip(" \t\r\n,;") for line in lines):
        raise InputError(f"{source_name} is empty. It needs a header, and rows below it.")
    raise InputError(
        f"{source_name} has a single field in each row. Put the id first and then the values, "
        "separated by commas, semicolons or tabs."
    )


def _get_column(rows: Sequence[CsvRow], index: int) -> list[str]:
    return [row.fields[index] if index < len(row.fields) else "" for row in rows]


def _get_modal_width(rows: Sequence[CsvRow]) -> int:
    return Counter(len(row.fields) for row in rows).most_common(1)[0][0]


def _get_second_half(rows: list[CsvRow]) -> list[CsvRow]:
    """Return rows that are assumed to lie below any title and the header."""
    return rows[len(rows) // 2 :]


def _drop_single_field_rows(rows: list[CsvRow]) -> list[CsvRow]:
    return [row for row in rows if len(row.nonempty_columns) > 1]


def _find_complete_header(rows: list[CsvRow], value_columns: list[int]) -> int | None:
    """Return the index of the first row above the data that names all `value_columns`."""
    data_rows = _get_second_half(rows)
    width = _get_modal_width(data_rows)
    sampled_columns = value_columns[:: math.ceil(len(value_columns) / _HEADER_SAMPLE_COLUMN_COUNT)]
    numeric_columns = [
        column
        for column in sampled_columns
        if not any(map(numbers.is_text, _get_column(data_rows, column)))
    ]
    for index, row in enumerate(rows[:-1]):
        if not row.nonempty_columns.issuperset(value_columns):
            continue
        if numeric_columns:
            text_count = sum(numbers.is_text(row.fields[column]) for column in numeric_columns)
            is_data_row = 2 * text_count <= len(numeric_columns)
        else:  # in a table of text, a value recurs below and a column name does not
            is_data_row = any(
                row.fields[column] in _get_column(rows[index + 1 :], column)
                for column in sampled_columns
            )
        if is_data_row:
            return None
        if len(row.fields) == width:  # otherwise it is a title that contains separators
            return index
    return None


def _find_partial_header(rows: list[CsvRow], value_columns: list[int]) -> int:
    """Return the index of the first row that names half of `value_columns`, or has R's form."""
    width = _get_modal_width(_get_second_half(rows))
    # R omits the header field above the ids, so its header is one field short.
    is_short = [len(row.nonempty_columns) == len(row.fields) == width - 1 for row in rows]
    is_short.append(False)
    for index, row in enumerate(rows):
        is_comment = row.fields[0].startswith("#") and len(row.fields) != width
        # A title can have as many fields as R's header, but then that header follows it.
        is_title = (
            is_short[index] and is_short[index + 1] and numbers.is_text(rows[index + 1].fields[-1])
        )
        named_count = len(row.nonempty_columns.intersection(value_columns))
        is_half_named = 2 * named_count >= len(value_columns)
        if not is_comment and not is_title and (is_half_named or is_short[index]):
            return index
    return 0


def _check_header_is_not_data(
    source_name: str, names: list[str], body: list[CsvRow], value_columns: list[int]
) -> None:
    """Raise an `InputError` if most `names` are decimals within the range of their columns."""
    sampled_columns = value_columns[:_HEADER_SAMPLE_COLUMN_COUNT]
    decimal_columns = [
        column for column in sampled_columns if _DECIMAL_POINT_PATTERN.fullmatch(names[column])
    ]
    in_range_count = 0
    for column in decimal_columns:
        decimals = filter(_DECIMAL_POINT_PATTERN.fullmatch, _get_column(body, column))
        values = list(map(float, decimals))
        if values and min(values) <= float(names[column]) <= max(values):
            in_range_count += 1
    is_mostly_decimal = 2 * len(decimal_columns) > len(sampled_columns)
    if is_mostly_decimal and 2 * in_range_count > len(decimal_columns):
        raise InputError(
            f"{source_name} starts with a row of values. Add a header with the column names."
        )


def find_id_column(names: Sequence[str], get_column: Callable[[int], list[str]]) -> int | None:
    """Find the id column: the first, unless its fields cannot be ids and another column's can.

    Args:
        names: The column names.
        get_column: Returns the first fields of the column with a given index, as text.

    Returns:
        The column's index, or None if the first column holds measurements and no other has ids.
    """
    if not names[0] or _ID_HEADER_PATTERN.fullmatch(names[0]) or names[0].lower().endswith("id"):
        return 0
    fields = get_column(0)
    is_numeric = not any(map(numbers.is_text, fields))
    has_duplicates = len(set(fields)) < len(fields)
    if not is_numeric and not has_duplicates:
        return 0
    non_integers = list(filter(_NON_INTEGER_PATTERN.fullmatch, fields))
    is_measurement = is_numeric and 2 * len(non_integers) > len(fields)

    def is_text_column(index: int) -> bool:
        return numbers.is_text(get_column(index)[-1])

    candidates = [index for index, name in enumerate(names) if _ID_HEADER_PATTERN.fullmatch(name)]
    if is_measurement or has_duplicates:
        candidates = candidates or list(filter(is_text_column, range(1, len(names))))
    else:  # unique integers can be ids, such as patient numbers next to sample numbers
        candidates = [
            index for index in candidates if names[index].lower() == "id" or is_text_column(index)
        ]
    unique_columns = [index for index in candidates if len(set(get_column(index))) == len(fields)]
    if len(unique_columns) == 1:
        return unique_columns[0]
    values = [float(field.replace(",", ".")) for field in non_integers]
    is_ascending = values == sorted(values)  # ascending measurements, such as times, can be ids
    return None if is_measurement and not is_ascending else 0


def detect_layout(
    source_name: str, lines: Sequence[str], separator: str | None = None
) -> CsvLayout:
    """Detect the layout of a delimited text table. Titles and empty rows above it are skipped.

    Args:
        source_name: How messages name the file.
        lines: The first lines of the file.
        separator: The field separator, or None to detect it.

    Raises:
        InputError: The lines have no header, no data row or no id column.
    """
    separator, rows = _detect_separator(source_name, lines, separator)
    first_column = min(min(row.nonempty_columns) for row in _get_second_half(rows))
    data_rows = _drop_single_field_rows(_get_second_half(rows)) or rows
    nonempty_columns = set().union(*(row.nonempty_columns for row in data_rows))
    value_columns = sorted(nonempty_columns - {first_column}) or [first_column + 1]

    header_index = _find_complete_header(rows, value_columns)
    if header_index is None:
        header_index = _find_partial_header(rows, value_columns)
    header, body = rows[header_index], rows[header_index + 1 :]
    if not body:
        raise InputError(f"{source_name} has no row below its header.")

    names = header.fields
    # R omits the header field above the ids. Rows with a trailing separator are also one field
    # wider than their header, but that field is empty.
    has_unnamed_values = _get_modal_width(body) == len(names) + 1 and len(names) in value_columns
    if has_unnamed_values and not _ID_HEADER_PATTERN.fullmatch(names[0] or "id"):
        names = ["", *names]
    names = names + [""] * (max(len(row.fields) for row in body) - len(names))
    named_columns = [column for column in value_columns if column < len(names)]
    _check_header_is_not_data(source_name, names, body, named_columns)

    sample_rows = _drop_single_field_rows(body) or body
    id_offset = find_id_column(
        names[first_column:], lambda offset: _get_column(sample_rows, first_column + offset)
    )
    if id_offset is None:
        raise InputError(
            f"{source_name} starts with a column of measurements, {names[first_column]!r}. Put the "
            "sample ids first, in a column named id."
        )
    id_column = first_column + id_offset

    value_fields = (
        field
        for row in body
        for column, field in enumerate(row.fields[:_DECIMAL_SAMPLE_COLUMN_COUNT])
        if column != id_column
    )
    decimal_mark = numbers.detect_decimal_mark(value_fields, separator)
    return CsvLayout(separator, decimal_mark, header.end_line, id_column, names)
