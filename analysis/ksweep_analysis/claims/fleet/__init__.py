"""The claims about devices and links that `outliers` and `accept` share."""
