"""The ways in which a search may be narrowed, among which each shape's evidence chooses."""

from typing import NamedTuple

WIDTHS = 14
_WIDENING = 0.7  # of the price of a share of the index, from one width to the next


class Option(NamedTuple):
    """Classes, keywords, both, or neither."""

    width: int | None = None
    """Restricts to classes. 0 is the route that calibration fitted, and each further one is wider."""
    reach: float = 0.0
    """Takes telling keywords until this share of the index holds them. Only those documents are scored."""
    keywords: int = 0
    """Takes at most so many, ranks by them alone, and scores the best with the whole query."""

    @property
    def caution(self) -> float:
        return _WIDENING ** (self.width or 0)

    @property
    def kind(self) -> str:
        if not (self.reach or self.keywords):
            return "split" if self.width is None else "classes"
        return "keywords" if self.width is None else "both"

    @property
    def name(self) -> str:
        """The same once it has been stored, which makes `reach` a float."""
        return f"{self.width}/{float(self.reach)}/{self.keywords}"

    @property
    def timed_as(self) -> str:
        """Neighbouring widths are timed as one, since timing each would take many searches."""
        return f"classes/{(self.width or 0) // 3}" if self.kind == "classes" else self.name


SPLIT = Option()
"""Asks apart for the hits, where the cluster can then skip, and for the facets, where it need not score."""
CLASSES = tuple(Option(width) for width in range(WIDTHS))
# Scoring few documents pays where the cluster would score every match. A second pass pays where it can skip.
KEYWORD_OPTIONS = {
    "short": (Option(None, 0.05), Option(None, 0.5, 4)),
    "medium": (
        *(Option(None, reach) for reach in (0.06, 0.14, 0.3)),
        *(Option(None, reach, 24) for reach in (0.3, 0.6, 1.2, 2.4)),
        Option(4, 0.8, 24),
    ),
    "long": (
        Option(keywords=32),
        Option(keywords=48),
        *(Option(width, 0, count) for width, count in ((3, 54), (4, 44), (6, 40), (7, 48))),
    ),
}
