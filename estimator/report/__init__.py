"""One self-contained HTML page: health, lift, and each slot's arms."""

import os
from collections.abc import Sequence
from pathlib import Path

from estimator.errors import SettingsError
from estimator.report.contents import read_contents
from estimator.report.page import render_page
from estimator.settings import ConfigPath, load_settings
from estimator.storage import reading

__all__ = ["write_report"]

SLOTS_SHOWN = 10
MOST_SLOTS = 200


def write_report(
    output: str | os.PathLike[str],
    config: ConfigPath = None,
    *,
    slots: Sequence[str] = (),
    top: int = SLOTS_SHOWN,
) -> Path:
    """Report on the given slots, or else on the `top` slots with the most recent traffic."""
    path = Path(output)
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"{path} exists and is not a web page. Name a file that ends in .html.")
    if not 1 <= (len(slots) or top) <= MOST_SLOTS:
        raise SettingsError(f"A report shows 1 to {MOST_SLOTS} slots. Split the rest among others.")
    settings = load_settings(config)
    with reading(settings) as db:
        contents = read_contents(db, settings, list(dict.fromkeys(slots)), top)
    page = render_page(contents, settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path
