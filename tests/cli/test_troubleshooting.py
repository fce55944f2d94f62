"""docs/troubleshooting.md against the source, in both directions."""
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


def test_the_page_has_every_message_and_no_other(repository, rows):
    in_source, on_page = messages.messages(repository), listed(rows, "Message")
    assert {text: file for text, file in in_source.items() if text not in on_page} == {}, "add these"
    assert on_page - set(in_source) == set(), "the source has these no more"


def test_the_page_has_every_code_and_reason_and_no_other(repository, rows):
    assert listed(rows, "Code") == messages.codes(repository)
    assert listed(rows, "Reason") == messages.failure_reasons(repository)


def test_every_message_has_a_fix(rows):
    assert [row for row in rows if "Message" in row and not row["Fix"]] == []
