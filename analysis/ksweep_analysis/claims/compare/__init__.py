"""Speed ratios between machines or variants, and the verdict on them."""
