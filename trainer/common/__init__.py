"""Utilities that every layer uses: parallel jobs, progress, plotting and paths."""
