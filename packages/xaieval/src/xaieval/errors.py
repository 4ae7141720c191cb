"""The error that lets a caller skip one method and go on with the others."""


class NotApplicableError(ValueError):
    """The method cannot explain this model. The message says why."""
