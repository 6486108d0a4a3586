"""What training asks of a pretrained sentence encoder."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from classmark.engine.progress import Progress


class Teacher(Protocol):
    @property
    def name(self) -> str: ...

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """How many it would read of each text. Its time goes by these."""

    def encode(self, texts: Sequence[str], progress: Progress) -> NDArray[np.float32]:
        """(texts, width), each row of length 1."""


TeacherFor = Callable[[Sequence[str]], Teacher]
"""Gives a teacher that suits these texts."""
