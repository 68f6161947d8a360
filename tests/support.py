"""Helpers that tests of every area share."""

import os
import shutil

import pytest


def require_program(name):
    """The program's path. Without it the test skips, but CI must never pass by skipping."""
    if path := shutil.which(name):
        return path
    reason = f"{name} is not installed; run `make setup`"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)
