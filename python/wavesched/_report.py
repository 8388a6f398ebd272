"""The HTML report."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path


@dataclass(frozen=True)
class Report:
    """A page that needs no network."""

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a file."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's script and styles apart from the notebook's.
        return (
            '<iframe title="wavesched report" sandbox="allow-scripts" '
            f'style="width:100%;height:900px;border:0" srcdoc="{escape(self.html)}"></iframe>'
        )
