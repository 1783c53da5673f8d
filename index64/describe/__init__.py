"""Makes operators out of what users write: test modules and calls."""
