"""Puts the output of one of PostgreSQL's own tests in a form that our plans cannot change."""

import itertools
import re

SEPARATOR = re.compile(r"-+(\+-+)*")
FOOTER = re.compile(r"\(\d+ rows?\)")
# EXPLAIN's own column, or that of a function that the suites wrap around it.
PLAN_HEADER = re.compile(r"\s*(QUERY PLAN|explain_\w+)\s*")
# What join_hash and horizons pick out of the plans of stock's nodes, which the engine replaces.
PLAN_FACTS = re.compile(r"multibatch|original \| final|->'Heap Fetches'")
PLAN_AS_JSON = re.compile(r"jsonb_pretty\(\s*explain_")
PLAN_IN_MESSAGE = re.compile(r"^INFO:  .*\n  Output: .*\n(  .*\n)*", re.MULTILINE)


def last_statement(lines: list[str]) -> str:
    """The statement that ends with the last of these lines, without comments and strings."""
    start = len(lines) - 1
    while start > 0 and not re.search(r"(^|;\s*(--.*)?)$", lines[start - 1]):
        start -= 1
    return re.sub(r"--.*|'[^']*'", "", "\n".join(lines[start:]))


def sort_keys(statement: str) -> list[str]:
    """An ORDER BY in parentheses belongs to a subquery, an aggregate or a window."""
    while (outer := re.sub(r"\([^()]*\)", "?", statement)) != statement:
        statement = outer
    found = re.search(r"\border\s+by\b([^;]*)", statement, re.IGNORECASE)
    return [key.strip() for key in found[1].split(",")] if found else []


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")]


def sort_ties(header: str, rows: list[str], keys: list[str]) -> list[str]:
    """Ties can be told only where every key is a column of the result."""
    names = cells(header)
    if any(names.count(key) != 1 for key in keys):
        return rows
    places = [names.index(key) for key in keys]
    ties = itertools.groupby(rows, lambda row: [cells(row)[i : i + 1] for i in places])
    return [row for _, tie in ties for row in sorted(tie)]


def normalize(output: str, has_engine: bool = False) -> list[str]:
    """Leaves out the text of plans, and sorts the rows whose order the statement leaves open."""
    lines: list[str] = []
    separator = None
    for line in PLAN_IN_MESSAGE.sub("(a plan)\n", output).splitlines():
        if SEPARATOR.fullmatch(line):
            separator = len(lines)
        elif FOOTER.fullmatch(line) and separator:
            header, rows = separator - 1, separator + 1
            separator = None
            above = "\n".join(lines[max(header - 2, 0) : header + 1])
            statement = last_statement(lines[max(header - 200, 0) : header])
            shows_nodes = PLAN_FACTS.search(above) or PLAN_AS_JSON.search(statement)
            if PLAN_HEADER.fullmatch(lines[header]) or (has_engine and shows_nodes):
                lines[header:] = ["(a plan)"]
                continue
            lines[rows:] = sort_ties(lines[header], lines[rows:], sort_keys(statement))
        lines.append(line)
    return lines
