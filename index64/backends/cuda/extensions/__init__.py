"""Torch extensions as a project declares and imports them, with the host in place of a GPU."""
