"""A contract: drafted from a bid, and read back as people edit it."""
