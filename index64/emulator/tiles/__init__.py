"""Programs whose values are tiles. A language writes one, and runtime/tiles.cpp runs it."""
