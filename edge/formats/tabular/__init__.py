"""Delimited text: CSV, TSV and space-separated tables."""
