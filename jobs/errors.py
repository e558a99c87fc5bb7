"""The two exceptions that every layer shares. No Django here, so the computation can raise them."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and what to do."""


class Cancelled(BaseException):
    """Raised inside long work to stop it. Like KeyboardInterrupt, `except Exception` misses it."""
