"""The one exception that reaches users as a message rather than a traceback."""


class InputError(Exception):
    """A problem in a user's file or setting. The message names it and gives the cause."""
