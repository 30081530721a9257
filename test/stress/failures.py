"""Fails each call for memory or shared memory in turn, and then each read.

    test/run python test/stress/failures.py [STEP]

Every attempt must end in the right answer or a clean error, after which the same session must give
the right answer and hold no more files. STEP tries only every so many places.
"""

import errno
import itertools
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import scenario

from harness import PARALLEL, POSTGRES, ROOT, SERIAL, Cluster, Session, psycopg, scratch_directory

ROWS = 12_000
WORKERS_ONLY = PARALLEL | {"parallel_leader_participation": "off"}
SPILLING = SERIAL | {"work_mem": "64kB", "hash_mem_multiplier": 1}
OUT_OF_MEMORY = "53200"
IO_ERROR = "58030"


def install_failing_library() -> None:
    """Relinks the library that `test/run` staged for this run alone."""
    source = Path(__file__).with_suffix(".c")
    names = [*re.findall(r"^WRAP\([^,]+, (\w+)", source.read_text(), re.MULTILINE), "settings_init"]
    (library,) = POSTGRES.parent.rglob("pg_sieve.so")
    includes = subprocess.check_output([os.environ["PG_CONFIG"], "--includedir-server"], text=True)
    libraries = re.findall(r"^SHLIB_LINK = (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    objects = [path.with_suffix(".o") for path in ROOT.glob("src/**/*.c")]
    wraps = [f"-Wl,--wrap={name}" for name in names]
    flags = ["-shared", "-fPIC", "-O2", "-D_GNU_SOURCE", f"-I{includes.strip()}", "-o", library]
    subprocess.run(["gcc", *flags, source, *objects, *wraps, *libraries[0].split()], check=True)


class Trial:
    def __init__(self, cluster: Cluster, database: str, folder: Path) -> None:
        self.cluster = cluster
        self.database = database
        self.folder = folder
        self.outcomes: Counter[str] = Counter()

    def attempt(self, check: tuple[str, str], mode: dict[str, Any], fault: dict[str, Any]) -> bool:
        """Tells whether a failure was injected."""
        query, answer = check
        notices: list[str] = []
        with self.cluster.connect(self.database) as session:
            session.connection.add_notice_handler(lambda note: notices.append(note.message_primary))
            session.set(mode | fault)
            try:
                assert session.value(query) == answer, f"wrong answer with {mode | fault}: {query}"
                outcome = "right answer" if notices else "no failure"
            except psycopg.Error as error:
                if error.sqlstate not in (OUT_OF_MEMORY, IO_ERROR):
                    print(mode | fault, query, self.cluster.log_text()[-3000:], sep="\n")
                    raise
                outcome = "clean error"
            assert set(notices) <= {"injected failure"}, notices
            session.run("RESET failure.place; RESET sieve.debug_read_fault")
            assert not self.open_files(session), f"files left open with {mode | fault}: {query}"
            assert session.value(query) == answer, f"wrong answer after {mode | fault}: {query}"
        self.outcomes[outcome] += 1
        return outcome != "no failure"

    def open_files(self, session: Session) -> list[str]:
        targets = []
        for link in Path(f"/proc/{session.pid}/fd").iterdir():
            target = os.readlink(link)
            if target.startswith(str(self.folder)) or re.search("io_uring|pgsql_tmp", target):
                targets.append(target)
        return targets

    def fail_memory(self, check: tuple[str, str], step: int) -> None:
        modes = [(SERIAL, False), (SPILLING, False), (PARALLEL, False), (WORKERS_ONLY, True)]
        for mode, in_workers in modes:
            for place in itertools.count(random.randint(1, step), step):
                fault = {"failure.in_workers": in_workers, "failure.place": place}
                if not self.attempt(check, mode, fault):
                    break

    def fail_reads(self, check: tuple[str, str], step: int) -> None:
        for mode, method in [(SERIAL, "auto"), (SERIAL, "pread"), (PARALLEL, "auto")]:
            mode = mode | {"sieve.io_method": method}
            for rule in ["short 999 0", f"error {errno.EINTR} 0", f"error {errno.EAGAIN} 0"]:
                assert not self.attempt(check, mode, {"sieve.debug_read_fault": rule})
            for skipped in itertools.count(random.randrange(step), step):
                rule = f"error {errno.EIO} {skipped}"
                if not self.attempt(check, mode, {"sieve.debug_read_fault": rule}):
                    break


def main(step: int) -> int:
    install_failing_library()
    folder = scratch_directory()
    with Cluster({"jit": "off", "log_min_error_statement": "panic"}) as cluster:
        session = cluster.new_database()
        scenario.create_tables(session, folder, ROWS)
        scenario.create_checks(session)
        trial = Trial(cluster, session.database, folder)
        # Each query reads one kind of table, and the first reads every kind.
        kinds = len(scenario.SOURCES)
        checks = session.rows("SELECT query, answer FROM checks ORDER BY number")
        chosen = [n * kinds + n % kinds for n in range(1, len(scenario.QUERIES))]
        for check in [*checks[:kinds], *(checks[index] for index in chosen)]:
            trial.fail_memory(check, step)
            trial.fail_reads(check, step)
            print(dict(trial.outcomes))
        assert trial.outcomes["clean error"]
        troubles = scenario.server_troubles(cluster.log_text())
    print("\n".join(troubles) or "passed")
    return bool(troubles)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1))
