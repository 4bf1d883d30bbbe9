"""A bid becomes a contract, and a delivery is held to it."""
