"""Ratios, noise and intervals."""
