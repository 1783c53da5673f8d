"""A folder for the PYTHONPATH of a scanned command."""
