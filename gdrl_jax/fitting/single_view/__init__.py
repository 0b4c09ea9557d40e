"""The estimator for one view."""
