"""The GPU that the host pretends to be, and the one engine that follows lost bits on it."""
