"""The one error that users are meant to see."""


class InputError(ValueError):
    """The input or the options are at fault. The message names the cause and the remedy."""
