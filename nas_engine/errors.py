"""The exceptions that are not faults."""


class InputError(Exception):
    """A problem in a user's file or setting. The message names it and gives the cause."""


class Interrupted(Exception):
    """The work is to end now, and may be taken up again later."""
