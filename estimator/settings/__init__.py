"""The settings file, as typed and checked values."""

from estimator.settings.bandit import Settings
from estimator.settings.loading import ConfigPath, config_path, load_settings

__all__ = ["ConfigPath", "Settings", "config_path", "load_settings"]
