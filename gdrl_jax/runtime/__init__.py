"""Compilation, chunked evaluation, threads, progress output and library versions."""
