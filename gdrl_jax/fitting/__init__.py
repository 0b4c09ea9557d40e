"""Estimation of a factor model. `fit.py` is the entry point, and selects one of two estimators."""
