"""The files that `gdrl fit` writes."""

from pathlib import Path
from typing import Any

import pandas as pd

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.errors import InputError
from gdrl_jax.io import atomic, serialization, tables
from gdrl_jax.model import Model

_MODEL = "model"
_FACTORS = "factors.csv"
_UNCERTAINTY = "factors_uncertainty.csv"
_LOADINGS = "loadings.csv"
_REPORT = "report.html"
_SUMMARY = "summary.json"
# The summary is last, since `atomic.write_directory` takes the last file to mark a finished run.
_FILE_NAMES = (_MODEL, _FACTORS, _UNCERTAINTY, _LOADINGS, _REPORT, _SUMMARY)
# Runs of early versions lack these, so a file of that name beside such a run is the user's.
_OPTIONAL_FILE_NAMES = (_UNCERTAINTY, _LOADINGS, _REPORT)


def check_run_directory(directory: Path, overwrite: bool) -> None:
    """Raise an `InputError` if a run cannot be written to `directory`.

    Even with `overwrite`, only the files of the existing run may be replaced.
    """
    atomic.check_output_directory(directory, _FILE_NAMES, overwrite)
    summary_path = directory / _SUMMARY
    if not summary_path.is_file():
        return
    summary_bytes = summary_path.read_bytes()
    for name in _OPTIONAL_FILE_NAMES:
        if (directory / name).exists() and f'"{name}"'.encode() not in summary_bytes:
            raise InputError(
                f"{directory / name} exists and is not part of the existing run. Move it, or "
                "choose another directory."
            )


def write_run_directory(
    directory: Path,
    model: Model,
    aligned: AlignedViews,
    labels: pd.DataFrame | None,
    domains: pd.DataFrame | None,
    overwrite: bool,
) -> dict[str, Any]:
    """Write the model, its tables, the report and the summary atomically.

    Args:
        directory: The output directory.
        model: The fitted model.
        aligned: The views that it was fitted to.
        labels: `[rows, labels]`, for the report and the summary.
        domains: Each row's domain, if the model was fitted with domains.
        overwrite: Whether to replace an existing run.

    Returns:
        The contents of `summary.json`.
    """
    from gdrl_jax.report import (
        page,
        page_content,  # deferred: Matplotlib is slow to import
    )

    aligned = model.align_views(aligned.tables)
    posterior = model.posterior(aligned, domains)
    assert posterior.uncertainty is not None
    associations = page_content.compute_label_associations(labels, aligned, posterior.factors)
    outlier_count = int(posterior.uncertainty["unusual"].sum())
    summary = model.summary | {"unusual_rows": outlier_count, "files": _FILE_NAMES}
    if labels is not None:
        summary["labels"] = associations.best_factors
    with atomic.write_directory(directory, _FILE_NAMES, overwrite) as staging_directory:
        model.save(staging_directory / _MODEL)
        tables.write_table(posterior.factors, staging_directory / _FACTORS)
        tables.write_table(posterior.uncertainty, staging_directory / _UNCERTAINTY)
        tables.write_table(model.loadings, staging_directory / _LOADINGS)
        html = page.render_page(model, aligned, posterior, associations)
        (staging_directory / _REPORT).write_text(html, encoding="utf-8")
        serialization.write_json(staging_directory / _SUMMARY, summary)
    return summary
