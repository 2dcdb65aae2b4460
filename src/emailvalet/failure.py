"""The one exception whose text is meant for a person."""


class Failure(Exception):
    """Says in one line what went wrong and what to do. It quotes no mail and no secret."""
