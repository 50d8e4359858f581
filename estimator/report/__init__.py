"""One self-contained HTML page: lift, health, and every slot to explore."""

import os
from collections.abc import Sequence
from pathlib import Path

from estimator.errors import SettingsError
from estimator.report.contents import read_contents
from estimator.report.page import render_page
from estimator.report.slots import MOST_CHARTED
from estimator.settings import ConfigPath, load_settings
from estimator.storage import reading

__all__ = ["write_report"]


def write_report(
    output: str | os.PathLike[str],
    config: ConfigPath = None,
    *,
    slots: Sequence[str] = (),
    top: int | None = None,
) -> Path:
    """Report on the given slots, or the `top` largest and those in trouble, or else on all."""
    path = Path(output)
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"{path} exists and is not a web page. Name a file that ends in .html.")
    named = [slots] if isinstance(slots, str) else list(dict.fromkeys(slots))
    if len(named) > MOST_CHARTED:
        raise SettingsError(
            f"A report takes up to {MOST_CHARTED:,} named slots. Split the rest among others."
        )
    if top is not None and top < 1:
        raise SettingsError(f"A report cannot show the top {top} slots. Ask for 1 or more.")
    settings = load_settings(config)
    with reading(settings) as db:
        contents = read_contents(db, settings, named, top)
    page = render_page(contents, settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path
