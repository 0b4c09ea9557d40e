"""Validated tables, row alignment and affine scaling. Files and in-memory objects share them."""
