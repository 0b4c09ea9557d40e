"""Normalization, imputation and whitening, as both estimators fit them."""
