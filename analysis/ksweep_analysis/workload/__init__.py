"""Profiles of a real job in, one workload file out."""
