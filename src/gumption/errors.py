"""Errors that a user can cause. Each message is one line that names the cause."""


class GumptionError(Exception):
    """The base of every error that Gumption raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))


class InputError(GumptionError, ValueError):
    """Text, a file or a setting that cannot be used."""


class StorageError(GumptionError):
    """A model or graph that is missing, damaged or of an unknown format."""


class SetupError(GumptionError):
    """A device, precision or backbone that cannot run here."""


class DownloadError(GumptionError):
    """A backbone or benchmark that could not be fetched."""
