"""Readers and writers of tables, atomic file output, and the saved format of models."""
