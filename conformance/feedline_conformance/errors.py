"""The error that ends a command."""


class CommandError(Exception):
    """The command cannot do its job. The message is shown, and the exit status is 1."""
