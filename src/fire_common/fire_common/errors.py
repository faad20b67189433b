"""Errors that a user can act on. They are shown as one message, with no traceback."""


class FireError(Exception):
    """Invalid input, an invalid setting or a missing dependency. The message names the cause."""


class SourceLostError(FireError):
    """A live source failed, possibly temporarily, and should be reopened."""
