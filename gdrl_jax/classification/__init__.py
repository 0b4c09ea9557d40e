"""Person identification: an encoder maps image features to latents, which a head classifies.

This module imports nothing, so that loading a classifier imports no training code.
"""
