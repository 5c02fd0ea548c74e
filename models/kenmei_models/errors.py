"""The one exception that reaches users."""


class KenmeiError(Exception):
    """A fault that the user can mend. The message names the cause and the fix."""
