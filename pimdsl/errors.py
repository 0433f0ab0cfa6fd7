"""The error that users see."""


class PimError(Exception):
    """Bad or unsupported input. The message names the cause, the place and the way out."""


class PimNote(UserWarning):
    """Something the user should know, though the work goes on. Emit it with `warnings.warn`."""


def first_line(error: Exception) -> str:
    """What an exception of another library says, in short."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
