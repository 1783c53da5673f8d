"""The result record and everything that is made from it."""
