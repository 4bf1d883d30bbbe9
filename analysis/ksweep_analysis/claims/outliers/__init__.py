"""Finds the devices and links that lag the rest of their fleet, or are unwell."""
