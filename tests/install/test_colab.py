"""Colab, at the level of a kernel's messages: its pinned libraries, and a stand-in for its hook."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

TAG = {"colab": {"custom_widget_manager": {"url": "manager.js"}}}


def test_every_widget_asks_for_colabs_custom_manager_with_no_set_up(like_colab):
    printed = like_colab.run("python", Path(__file__).parent / "on_colab.py")
    tags = json.loads(next(line for line in printed.splitlines() if line.startswith("{")))
    assert len(tags) == 7
    for output, found in tags.items():
        assert found and all(tag == TAG for tag in found), output
