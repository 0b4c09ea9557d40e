"""Parsing of numbers and missing values in their locale and spreadsheet spellings."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING_VALUE_TOKENS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
# These count as missing only in numeric columns, because "None" or "-" can be a valid label.
_NUMERIC_MISSING_VALUE_TOKENS = {token.lower() for token in MISSING_VALUE_TOKENS} | {
    *("none", "missing", "n.a.", "#na", "#nv", "-nan", "\\n"),
    *("#div/0!", "#value!", "#num!"),
    *(".", "-", "--", "?", "\N{EN DASH}", "\N{EM DASH}"),
}
_NUMBER_PATTERN = re.compile(r"[+\-\N{MINUS SIGN}]?[\d.,' \xa0\u202f]*\d[.,]?([eE][+-]?\d+)?")
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,250 is 1250 or 1.25
_OTHER_MARK = {".": ",", ",": "."}  # one is the decimal mark, and the other groups thousands


def is_text(field: str) -> bool:
    """Return whether `field` is neither a number nor a missing value, in any supported spelling."""
    if _NUMBER_PATTERN.fullmatch(field):
        return False
    return field.lower() not in _NUMERIC_MISSING_VALUE_TOKENS


def detect_decimal_mark(fields: Iterable[str], separator: str) -> str:
    """Detect the decimal mark by a majority vote of the unambiguous numbers.

    Args:
        fields: A sample of a file's fields. Those that are not numbers are ignored.
        separator: The file's field separator, whose convention decides if there is no vote.

    Returns:
        "." or ",", or "" if the mark is undetermined.
    """
    votes = dict.fromkeys(_OTHER_MARK, 0)
    ambiguous_marks = set()
    for field in filter(_NUMBER_PATTERN.fullmatch, fields):
        marks = [character for character in field if character in _OTHER_MARK]
        if not marks:
            continue
        last_mark = marks[-1]
        if _AMBIGUOUS_NUMBER_PATTERN.fullmatch(field):
            ambiguous_marks.add(last_mark)
        elif marks.count(last_mark) == 1:
            votes[last_mark] += 1
        else:  # a repeated mark groups thousands
            votes[_OTHER_MARK[last_mark]] += 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if separator == "," or ambiguous_marks == {"."}:
        return "."
    return "," if separator == ";" else ""


def _normalize_number(entry: object, decimal_mark: str) -> str | None:
    """Return `entry` in the syntax of `float`, or None if it is text."""
    text = str(entry).strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in _NUMERIC_MISSING_VALUE_TOKENS:
        return "nan"
    if text.lower() in ("true", "false"):
        return "1" if text.lower() == "true" else "0"
    if decimal_mark:
        thousands_mark = f"[{_OTHER_MARK[decimal_mark]}' \xa0\u202f]"
        grouped_number = rf"[+-]?[1-9]\d{{0,2}}({thousands_mark}\d{{3}})+([{decimal_mark}]\d*)?"
        if re.fullmatch(grouped_number, text):
            text = re.sub(thousands_mark, "", text)
        text = text.replace(decimal_mark, ".")
    try:
        float(text)
    except ValueError:
        return None
    return None if "_" in text else text  # `float` would read the well name 1_2 as 12


def parse_numeric_columns(frame: pd.DataFrame, decimal_mark: str) -> pd.DataFrame:
    """Convert the text columns that hold only numbers, booleans and missing values to floats.

    The other text columns stay text, with their numbers respelled in the syntax of `float`, so that
    a later error names the entry that is really invalid.

    Args:
        frame: A table with unique column labels.
        decimal_mark: "." or ",", or "" to accept only the syntax of `float`.
    """
    text_frame = frame.select_dtypes(exclude=["number", "bool"])
    if text_frame.empty:
        return frame
    # Parse each distinct token once.
    token_indices, tokens = pd.factorize(text_frame.to_numpy(object).ravel(), use_na_sentinel=False)
    token_indices = token_indices.reshape(text_frame.shape)
    normalized = [_normalize_number(token, decimal_mark) for token in tokens]
    is_numeric_token = np.array([number is not None for number in normalized])
    is_numeric_column = np.asarray(is_numeric_token[token_indices].all(0))

    token_values = np.array([float(number or "nan") for number in normalized])
    numeric_columns = pd.DataFrame(
        token_values[token_indices[:, is_numeric_column]],
        frame.index,
        text_frame.columns[is_numeric_column],
    )
    respelled_tokens = [
        token if number in (None, "nan") else number
        for token, number in zip(tokens, normalized, strict=True)
    ]
    text_columns = pd.DataFrame(
        np.array(respelled_tokens, object)[token_indices[:, ~is_numeric_column]],
        frame.index,
        text_frame.columns[~is_numeric_column],
    )
    unchanged_columns = frame.drop(columns=text_frame.columns)
    return pd.concat([unchanged_columns, numeric_columns, text_columns], axis=1)[frame.columns]
