"""Fitted parameters and the functions that evaluate them. No training code."""
