"""What evaluates models of several views in formats 1 to 7. Only the loader imports it."""
