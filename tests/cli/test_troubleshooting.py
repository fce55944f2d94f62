"""docs/troubleshooting.md against the source."""
import re

import pytest

import messages


@pytest.fixture(scope="module")
def rows(repository):
    """Every row of every table, by its columns' names."""
    page = (repository / "docs/troubleshooting.md").read_text()
    tables = [[[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
              for table in re.findall(r"(?m)(?:^\|.*\n)+", page)]
    return [dict(zip(names, row, strict=True)) for names, _, *body in tables for row in body]


def listed(rows, column):
    return {text for row in rows for text in re.findall("`(.*?)`", row.get(column, ""))}


def test_each_message_on_the_page_is_in_the_source(repository, rows):
    assert listed(rows, "Message") - set(messages.messages(repository)) == set()


def test_the_page_has_every_code_and_reason_and_no_other(repository, rows):
    assert listed(rows, "Code") == messages.codes(repository)
    assert listed(rows, "Reason") == messages.failure_reasons(repository)


def test_every_message_has_a_fix(rows):
    assert [row for row in rows if not row.get("Fix", "-")] == []
    assert [row for row in rows if "Message" in row and "Fix" not in row] == []
