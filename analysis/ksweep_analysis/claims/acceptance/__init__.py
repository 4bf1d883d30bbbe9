"""Holds a delivery to a contract."""
