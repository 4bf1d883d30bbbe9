"""Holds results files to each other, to a plan and to themselves."""
