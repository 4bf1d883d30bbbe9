"""The op aten: one operator of PyTorch, from the text of a call."""
