"""The plots of the report. Each function returns a Matplotlib figure, and opens no window.

figure = gdrl_jax.plots.variance(model)
figure.savefig("variance.pdf")  # or .svg, in which text remains editable
"""

from gdrl_jax.plots.convergence_plot import convergence
from gdrl_jax.plots.model_plots import blocks, evidence, loadings, stability, variance
from gdrl_jax.plots.sample_plots import associations, missing
from gdrl_jax.plots.scatter_plot import scatter

__all__ = [
    "associations",
    "blocks",
    "convergence",
    "evidence",
    "loadings",
    "missing",
    "scatter",
    "stability",
    "variance",
]
