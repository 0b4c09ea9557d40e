"""`report.html`: one self-contained file, without scripts or external resources."""

import os
import warnings
from pathlib import Path
from typing import Any

import jinja2

from gdrl_jax.data.alignment import AlignedViews
from gdrl_jax.io import atomic
from gdrl_jax.model import Model, Posterior
from gdrl_jax.plots import summary_tables
from gdrl_jax.plots.names import shorten_structure_names
from gdrl_jax.plots.scatter_plot import MAX_POINT_COUNT
from gdrl_jax.report import findings, page_content
from gdrl_jax.report.page_content import LabelAssociations


def write_report(
    model: Model,
    views: Any,
    path: str | os.PathLike[str],
    labels: Any = None,
    *,
    domain: Any = None,
    overwrite: bool = False,
) -> None:
    """Write the HTML report of a model and its views.

    Args:
        model: From `fit` or `load`.
        views: The rows to show, as `Model.transform` takes them. Usually the training data.
        path: The output file.
        labels: A DataFrame or a Series, aligned by index. Each label is tested for association
            with the factors, and colors a scatter plot.
        domain: Each row's domain, for a model that was fitted with domains.
        overwrite: Whether to replace an existing file.
    """
    path = Path(path)
    atomic.check_output_file(path, overwrite)
    summary_tables.check_plottable(model)
    aligned = model.align_views(views)
    posterior = model.posterior(aligned, domain)
    associations = page_content.compute_label_associations(labels, aligned, posterior.factors)
    html = render_page(model, aligned, posterior, associations)
    with atomic.write_file(path, overwrite) as staging_path:
        staging_path.write_text(html, encoding="utf-8")


def render_page(
    model: Model, aligned: AlignedViews, posterior: Posterior, associations: LabelAssociations
) -> str:
    """Render the template `page.html`.

    Args:
        model: The statistics of the fit come from its summary, whatever rows are shown.
        aligned: The rows to show.
        posterior: Their factors and uncertainty.
        associations: Their labels, from `compute_label_associations`.
    """
    blocks = summary_tables.get_block_summaries(model)
    assert posterior.uncertainty is not None
    missingness = page_content.count_missing_values(aligned)
    has_missing_values = any(
        counts.absent_row_count or counts.missing_entry_count for counts in missingness.values()
    )
    with warnings.catch_warnings():
        # Matplotlib's missing glyphs do not matter: the browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        plots = page_content.render_plots(model, aligned, associations, has_missing_values)
        scatter_panels = page_content.render_scatter_panels(model, posterior.factors, associations)
    short_names = shorten_structure_names(model.blocks)
    best_factors = associations.best_factors
    return _load_template().render(
        summary=model.summary,
        views=model.summary["views"],
        is_multiview=len(model.views) > 1,
        headline=findings.build_headline(model),
        findings=findings.list_findings(model, best_factors, short_names),
        blocks=blocks,
        short_names=short_names,
        factors=page_content.describe_factors(model, associations.tests),
        plots=plots,
        scatter_panels=scatter_panels,
        best_factors=best_factors,
        untested_labels=[label for label in associations.labels if label not in best_factors],
        missingness=missingness,
        row_count=len(aligned.ids),
        complete_row_count=len(aligned.find_complete_rows()),
        outlier_count=int(posterior.uncertainty["unusual"].sum()),
        max_point_count=MAX_POINT_COUNT,
    )


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gdrl_jax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "format_number": format,
        "format_count": findings.format_count,
        "format_list": findings.format_list,
        "format_percentage": findings.format_percentage,
    }
    return environment.get_template("page.html")
