"""The ways in which a search may be narrowed, among which each shape's evidence chooses."""

from typing import NamedTuple

WIDTHS = 14
_WIDENING = 0.7  # of the price of a share of the index, from one width to the next


class Option(NamedTuple):
    """Classes, keywords, or both."""

    width: int | None = None
    """Restricts to classes. 0 is the route that calibration fitted, and each further one is wider."""
    reach: float = 0.0
    """Scores only the documents that hold a telling keyword, of as many as this share of the index holds."""
    keywords: int = 0
    """Ranks by so many telling keywords, and scores the best with the whole query."""

    @property
    def caution(self) -> float:
        return _WIDENING ** (self.width or 0)

    @property
    def kind(self) -> str:
        if not (self.reach or self.keywords):
            return "classes"
        return "keywords" if self.width is None else "both"

    @property
    def name(self) -> str:
        return f"{self.width}/{self.reach}/{self.keywords}"

    @property
    def timed_as(self) -> str:
        """Routes are timed at the width of the moment, since timing each width would take many searches."""
        return "classes" if self.kind == "classes" else self.name


CLASSES = tuple(Option(width) for width in range(WIDTHS))
# Scoring few documents pays where the cluster would score every match. A second pass pays where it can skip.
KEYWORD_OPTIONS = {
    "short": (Option(reach=0.05), Option(keywords=4)),
    "medium": (
        *(Option(reach=reach) for reach in (0.03, 0.08, 0.2)),
        Option(keywords=8),
        Option(4, keywords=8),
    ),
    "long": (*(Option(keywords=count) for count in (28, 40)), Option(4, keywords=40), Option(6, keywords=56)),
}
