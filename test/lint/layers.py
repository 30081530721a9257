"""Checks that each folder of src includes only what the table in doc/architecture.md allows."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path("src")
PAGE = Path("doc/architecture.md")


def allowed_includes() -> dict[str, set[str]]:
    """For each row that starts with `src/NAME`, the `folders` and "PostgreSQL" in its last cell."""
    rows = re.findall(r"^\| `src/(\w+)` \|.*\|([^|]*)\|$", PAGE.read_text(), re.M)
    return {
        folder: {
            folder,
            *re.findall(r"`(?:src/)?([\w/.]+)`", cell),
            *re.findall("PostgreSQL", cell),
        }
        for folder, cell in rows
    }


def violations() -> Iterator[str]:
    table = allowed_includes()
    for folder in sorted(path.name for path in SOURCE.iterdir() if path.is_dir()):
        if folder not in table:
            yield f"{PAGE} has no row for src/{folder}"
            continue
        for path in sorted((SOURCE / folder).rglob("*.[ch]")):
            for header in re.findall(r'^#\s*include "(.+)"', path.read_text(), re.M):
                if (path.parent / header).exists() and ".." not in header:
                    continue
                owner = header.split("/")[0] if (SOURCE / header).exists() else "PostgreSQL"
                if not table[folder] & {owner, header}:
                    yield f"{path} includes {header}, but src/{folder} may not include {owner}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
