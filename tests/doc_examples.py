"""The fenced code blocks of a page, so that tests run the very text that users read."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def code_blocks(page, language, under=None):
    """The blocks of a page such as "docs/serving.md": all, or those directly under a heading."""
    blocks, heading = [], None
    pieces = r"^#+ ([^\n]+)$|^```(\w*)\n(.*?)^```$"
    for title, tag, code in re.findall(pieces, read_page(page), re.MULTILINE | re.DOTALL):
        heading = title or heading
        if not title and tag == language and under in (None, heading):
            blocks.append(code)
    assert blocks, f"{page} has no {language} block under {under or 'any heading'}"
    return blocks
