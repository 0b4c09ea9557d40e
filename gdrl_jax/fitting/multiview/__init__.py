"""The estimator of the generative model of several views. `fit.py` is its entry point."""
