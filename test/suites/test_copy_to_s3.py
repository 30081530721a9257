"""COPY TO an object store: parts, retries and what is left after a failure, seen from a mock."""

import hashlib
import shutil
import threading
import time
from collections.abc import Callable

from harness import ClusterTest, require
from mock_store import Exchange, MockStore
from object_stores import create_server

pq = require("pyarrow.parquet")

# About 38 MB, in eight parts.
LARGE = "(SELECT n, repeat(md5(n::text), 100) AS wide FROM generate_series(1, 12000) n)"
SMALL = "(SELECT n, n % 40 AS k FROM generate_series(1, 400) n)"


def step_of(exchange: Exchange) -> str:
    if exchange.command == "POST":
        return "begin" if "uploads" in exchange.logged.query else "complete"
    return "part" if exchange.command == "PUT" else exchange.command


class Uploads(ClusterTest):
    store: MockStore

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.store = MockStore(cls.dir)
        cls.addClassCleanup(cls.store.stop)
        create_server(
            cls.db, "store", scope="s3://lake/out/", endpoint=cls.store.url, writable="on"
        )

    def setUp(self) -> None:
        super().setUp()
        self.store.reset()
        self.store.uploads.clear()
        shutil.rmtree(self.dir / "lake", ignore_errors=True)
        (self.dir / "lake").mkdir()

    def statement(self, source: str, options: str = "", path: str = "s3://lake/out/f") -> str:
        return f"COPY {source} TO '{path}' (FORMAT parquet, compression none {options})"

    def interfere_at(self, step: str, number: int, action: Callable[[Exchange], object]) -> None:
        """With one request: that of this number, from 1, among the step's."""
        seen = []

        def interfere(exchange: Exchange) -> object:
            with self.store.lock:
                seen.append(step_of(exchange))
                is_due = seen[-1] == step and seen.count(step) == number
            return is_due and action(exchange)

        self.store.interfere = interfere

    def assert_nothing_left(self) -> None:
        self.assertEqual(self.store.uploads, {})
        self.assertEqual([path for path in self.dir.rglob("*") if path.is_file()], [])

    def test_parts_go_side_by_side_and_are_signed(self) -> None:
        hashes_match = []
        self.store.reset(delay=0.1)
        self.store.interfere = lambda exchange: hashes_match.append(
            exchange.headers["x-amz-content-sha256"]
            == hashlib.sha256(exchange.request_body).hexdigest()
        )
        self.db.run(self.statement(LARGE))
        self.assertEqual(sum(request.method == "PUT" for request in self.store.log), 8)
        self.assertGreater(self.store.most_waiting, 2)
        self.assertTrue(all(hashes_match))
        table = pq.read_table(self.dir / "lake/out/f", page_checksum_verification=True)
        self.assertEqual(table["n"].to_pylist(), list(range(1, 12001)))

    def test_each_step_is_tried_again(self) -> None:
        for step in ("begin", "part", "complete"):
            for action in (Exchange.hang_up, lambda e: e.refuse(200, "InternalError")):
                self.interfere_at(step, 1, action)
                self.db.run(self.statement(f"(SELECT '{step}' AS step)"))
                self.assertEqual(pq.read_table(self.dir / "lake/out/f")[0].to_pylist(), [step])
                self.assertEqual(self.store.uploads, {})

    def test_a_refusal_at_any_step_leaves_nothing(self) -> None:
        for step in ("begin", "part", "complete"):
            for number, options in ((1, ""), (35, ", partition_by 'k'")):
                self.interfere_at(step, number, lambda e: e.refuse(403, "AccessDenied"))
                error = self.db.error(self.statement(SMALL, options))
                self.assertEqual(error.sqlstate, "42501")
                self.assertIn('could not write to file "s3://lake/out/f', error.message_primary)
                self.assert_nothing_left()

    def test_a_cancel_at_any_step_leaves_nothing(self) -> None:
        def cancel(exchange: Exchange) -> None:
            self.db.connection.cancel()
            time.sleep(0.1)

        for step in ("begin", "part", "complete"):
            self.interfere_at(step, 3, cancel)
            error = self.db.error(self.statement(SMALL, ", partition_by 'k'"))
            self.assertEqual(error.sqlstate, "57014")
            self.assert_nothing_left()

    def test_a_silent_store_does_not_hold_up_a_cancel(self) -> None:
        silent = threading.Event()

        def interfere(exchange: Exchange) -> bool:
            if step_of(exchange) == "part" and not silent.is_set():
                silent.set()
                self.db.connection.cancel()
            return silent.is_set() and exchange.stall()

        self.store.interfere = interfere
        started = time.monotonic()
        self.assertEqual(
            self.db.error(self.statement(SMALL, ", partition_by 'k'")).sqlstate, "57014"
        )
        self.assertLess(time.monotonic() - started, 15)

    def test_folders_and_scopes(self) -> None:
        partitioned = self.statement(SMALL, ", partition_by 'k'")
        self.db.run(partitioned)
        self.assertEqual(self.db.error(partitioned).sqlstate, "58P02")
        self.db.run(self.statement(SMALL, ", partition_by 'k', append"))
        self.db.attach("written", "s3://lake/out/f")
        self.assertEqual(self.db.rows("SELECT count(*), max(k) FROM written"), [(800, 39)])
        for path, sqlstate in {"out/f": "42809", "out/g/": "42809", "outside": "42501"}.items():
            error = self.db.error(self.statement(SMALL, path=f"s3://lake/{path}"))
            self.assertEqual(error.sqlstate, sqlstate)
