"""The one error that commands show without a traceback."""


class InputError(ValueError):
    """A fault in what the user supplied. The message names the file or setting, and the cause."""
