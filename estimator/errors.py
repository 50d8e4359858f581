"""Errors that users can act on. Each message names the cause and the remedy."""


class EstimatorError(Exception):
    """The work failed, and nothing was lost."""

    exit_status = 1


class SettingsError(EstimatorError):
    """The settings or the arguments are wrong, so trying again cannot help."""

    exit_status = 2


class HeldError(EstimatorError):
    """New evidence is kept out of the allocation, and the last good one stays."""


class PinnedError(HeldError):
    """Nothing is wrong, but a rollback is in force."""


class UnavailableError(EstimatorError):
    """The database is locked or out of reach, so trying again may help."""
