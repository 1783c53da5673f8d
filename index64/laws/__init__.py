"""A kernel at a small size is its own golden: what it does there, it must do at any size."""
