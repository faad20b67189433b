"""The results of the checks of `fire doctor`."""

from typing import NamedTuple

OK, MISSING, WARNING, FAILED = "ok", "missing", "warning", "FAILED"


class Finding(NamedTuple):
    """The result of one check. `outcome` is OK, MISSING, WARNING or FAILED; `text` has details or the remedy."""

    outcome: str
    subject: str
    text: str
