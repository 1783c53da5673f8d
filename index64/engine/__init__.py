"""Plans and runs one case in a process of its own, and compares what it wrote."""
