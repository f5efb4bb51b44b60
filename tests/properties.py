"""How many examples the slower property tests try."""

import os

from hypothesis import settings


def examples(in_ci):
    """Outside CI, a third of them."""
    return settings(max_examples=in_ci if os.getenv("CI") else in_ci // 3)
