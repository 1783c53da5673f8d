"""Errors that reach the user as one message, with no traceback."""


class Index64Error(Exception):
    """The run cannot be made. The message names the cause and what to do."""


class Refused(Exception):
    """The code under test declined a size cleanly. Raise it from a launch to say so."""
