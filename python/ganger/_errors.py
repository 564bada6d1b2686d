"""What goes wrong, and what falls short."""


class Error(Exception):
    """Wrong usage or input, or a fault that kept ganger from working. Finished work is kept."""

    def __init__(self, message: str, hint: str | None = None, exit_code: int = 2) -> None:
        super().__init__(message, hint, exit_code)
        self.message = message
        self.hint = hint
        """What to do next."""
        self.exit_code = exit_code

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class IncompleteWarning(UserWarning):
    """A run has not succeeded, so its result is not whole."""
