"""The tests run in lanes, side by side, each in a process of its own."""

import os
from pathlib import Path

APP = Path(__file__).parent / "app"


def lane_of(item):
    """Tests that share a node keep to one lane, since some of them damage its stored models on purpose.

    Two lanes start a node each, unless one is given.
    """
    if "node_url" not in item.fixturenames:
        return "rest"
    return "app" if item.path.is_relative_to(APP) and not os.environ.get("CLASSMARK_TEST_URL") else "node"
