"""Marks for single cases of a test."""
import pytest


def slow(*values):
    """A case that only `tests/run --all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)
