"""The HTML report of a fit, and the text tables and figures of experiments."""
