"""Fuzzes the readers of outside input that need a server. Those that need none are in test/fuzz.

Whatever comes in, a statement must succeed or raise an error that is not an internal one.
SIEVE_TEST_SEED changes the seed. FUZZ_SECONDS makes each run go on for at least that long.
"""

import json
import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness import ROOT, SERIAL, ClusterTest, psycopg, require
from mock_store import Exchange, MockStore
from object_stores import create_server

pa = require("pyarrow")
pq = require("pyarrow.parquet")
delta = require("delta_writer")
iceberg = require("iceberg_writer")

MIN_INPUTS = 60
MIN_SECONDS = float(os.environ.get("FUZZ_SECONDS", "0"))
# None of these is an address, so no input can lead a request away from the mock.
ODD_TEXTS = [
    "",
    " ",
    "\0",
    "%",
    "%00",
    "%ff",
    "é",
    "\r\n",
    "-",
    "NaN",
    "1e999",
    "9" * 40,
    "x" * 5000,
]
ODD_VALUES = [*ODD_TEXTS, None, True, 0, -1, 2**31, 2**63, -(2**63), 0.5, [], {}, [None], [{}]]
ROW = {"n": 7, "day": date(2024, 2, 29), "at": datetime(2024, 1, 2), "d": Decimal("1.50"), "s": "a"}
TYPES = {"n": "long", "day": "date", "at": "timestamp", "d": "decimal(9,2)", "s": "string"}
COLUMNS = "(n bigint, day date, at timestamp, d numeric(9,2), s text)"
PRUNING = """SELECT t::text FROM t
    WHERE n < 9 AND day > '2024-01-01' AND at > '2023-01-01' AND d > 1 AND s < 'b'"""


def repeated(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A small input has few single changes, which a long run would soon have tried."""

    def change_some_times(value: Any) -> Any:
        value = change(value)
        return change_some_times(value) if random.random() < 0.4 else value

    return change_some_times


def change_bytes(data: bytes) -> bytes:
    start = random.randrange(len(data) + 1)
    kind = random.random()
    if kind < 0.7:
        byte = random.choice([0, 1, 127, 128, 255, *b"09-", random.randrange(256)])
        return data[:start] + bytes([byte]) + data[start + 1 :]
    inserted = random.choice(ODD_TEXTS).encode() if kind < 0.85 else b""
    return data[:start] + inserted + data[start + random.randrange(4) :]


def change_value(value: Any) -> Any:
    """Changes one place in a JSON value, or in the JSON that one of its strings holds."""
    if isinstance(value, dict | list) and value and random.random() < 0.93:
        changed = value.copy()
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed[key] = change_value(value[key])
        if random.random() < 0.05:
            del changed[key]
        return changed
    if isinstance(value, str) and value.startswith("{") and random.random() < 0.9:
        with suppress(ValueError):
            return json.dumps(change_value(json.loads(value)))
    if isinstance(value, str) and random.random() < 0.6:
        return change_bytes(value.encode(errors="replace")).decode(errors="replace")
    return random.choice(ODD_VALUES)


mutate_bytes = repeated(change_bytes)
mutate = repeated(change_value)


class MutatedInput(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        random.seed(os.environ.get("SIEVE_TEST_SEED", "1"))
        self.db.run("DROP EXTENSION pg_sieve CASCADE; CREATE EXTENSION pg_sieve")
        self.db.set(SERIAL | {"sieve.metadata_cache": 0, "sieve.http_retry_timeout": 0})
        self.folder = self.dir / self._testMethodName
        self.folder.mkdir()
        self.store = MockStore(self.folder)
        self.addCleanup(self.store.stop)

    def fuzz(self, sql: str, next_input: Callable[[], object]) -> None:
        """The statement must work on the input as it is."""
        outcomes: Counter[bool] = Counter()
        end = time.monotonic() + MIN_SECONDS
        while (number := outcomes.total()) <= MIN_INPUTS or time.monotonic() < end:
            self.store.log.clear()
            given = next_input() if number else None
            try:
                with self.db.connection.transaction(force_rollback=True):
                    self.db.run(f"SET LOCAL statement_timeout = '20s'; {sql}")
                outcomes[True] += 1
            except psycopg.Error as error:
                is_clean = number and error.sqlstate and error.sqlstate[:2] not in ("XX", "57")
                self.assertTrue(is_clean, f"input {number}: {error}\n{given!r:.3000}")
                outcomes[False] += 1
        self.assertTrue(outcomes[False], "no input was refused")
        if MIN_SECONDS:
            print(f"# {outcomes[True]} inputs were read and {outcomes[False]} refused")

    def fuzz_files(self, sql: str, paths: list[Path], change: Callable[[bytes], bytes]) -> None:
        originals = {path: path.read_bytes() for path in paths}

        def restore() -> None:
            for path, contents in originals.items():
                path.write_bytes(contents)

        def next_input() -> bytes:
            restore()
            path = random.choice(paths)
            path.write_bytes(changed := change(originals[path]))
            return changed

        self.fuzz(sql, next_input)
        restore()

    def fuzz_json(self, sql: str, paths: list[Path]) -> None:
        self.fuzz_files(sql, paths, lambda text: json.dumps(mutate(json.loads(text))).encode())

    def fuzz_replies(self, sql: str, replies: dict[str, Any]) -> None:
        """The mock gives each of these to a path that ends in its key."""
        given = replies.copy()

        def answer(exchange: Exchange) -> bool:
            body = next((b for end, b in given.items() if exchange.logged.path.endswith(end)), None)
            text = body if isinstance(body, str) else json.dumps(body)
            return not exchange.logged.path.startswith("lake") and exchange.reply(200, text)

        def next_input() -> object:
            end = random.choice(list(replies))
            given.update(replies | {end: mutate(replies[end])})
            return given[end]

        self.store.interfere = answer
        self.fuzz(sql, next_input)

    def iceberg_table(self) -> Any:
        columns = [iceberg.column(i, *pair) for i, pair in enumerate(TYPES.items(), 1)]
        table = iceberg.Table(self.folder / "lake/t", columns, "s3://lake/t", "null", version=3)
        table.partition_by((1, "bucket[4]"), (2, "month"), (4, "identity"), (5, "truncate[2]"))
        table.commit(table.data([ROW, ROW | {"n": 8}], metrics=True))
        defaults = {
            "date": "2024-01-01",
            "timestamptz": "2024-01-01T00:00:00+00:00",
            "decimal(9,2)": "1.25",
            "uuid": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
            "binary": "00ff",
        }
        added = [
            iceberg.column(i, f"c{i}", kind, initial_default=value)
            for i, (kind, value) in enumerate(defaults.items(), 10)
        ]
        table.evolve(columns + added)
        table.save()
        return table

    def test_iceberg_metadata_and_defaults(self) -> None:
        folder = self.iceberg_table().folder
        sql = f"SELECT sieve.attach('t', '{folder}'); {PRUNING}"
        self.fuzz_json(sql, list(folder.glob("metadata/*.json")))

    def test_iceberg_partition_values_and_bounds(self) -> None:
        """These are in a manifest's records, which follow its long header."""
        folder = self.iceberg_table().folder
        self.db.attach("t", folder)
        manifests = list(folder.glob("metadata/*.avro"))
        self.fuzz_files(PRUNING, manifests, lambda data: data[:-300] + mutate_bytes(data[-300:]))

    def test_iceberg_version_hint(self) -> None:
        folder = self.iceberg_table().folder
        (hint := folder / "metadata/version-hint.text").write_text("2")
        self.db.attach("t", folder)
        self.fuzz_files(PRUNING, [hint], mutate_bytes)

    def test_iceberg_data_as_a_folder(self) -> None:
        columns = [iceberg.column(1, "n", "long"), iceberg.column(2, "s", "string")]
        table = iceberg.Table(self.folder / "t", columns, codec="null")
        table.partition_by((2, "identity"))
        (file,) = table.data([{"n": 1, "s": "a"}])
        file.fields["file_path"] = f"{table.location}/data/s=a/1.parquet"
        table.commit([file])
        self.db.attach("t", table.folder / "data")
        self.fuzz_json("TABLE t", list(table.folder.glob("metadata/*.json")))
        manifests = list(table.folder.glob("metadata/*.avro"))
        self.fuzz_files("TABLE t", manifests, lambda data: data[:-90] + mutate_bytes(data[-90:]))

    def test_iceberg_delete_files(self) -> None:
        table = iceberg.Table(self.folder / "t", [iceberg.column(1, "n", "long")], version=3)
        files = [file for n in (1, 2) for file in table.data([{"n": n}, {"n": 3}])]
        table.commit(files)
        deletes = [table.position_deletes([(files[0], [0])]), table.equality_deletes([{"n": 3}])]
        table.commit([*deletes, table.deletion_vector(files[1], [0])])
        self.db.attach("t", table.folder)
        paths = [path for path in table.folder.glob("data/*") if int(path.stem) > len(files)]
        self.fuzz_files("TABLE t", paths, mutate_bytes)

    def folder_with(self, name: str, files: dict[str, str]) -> list[Path]:
        """Attaches a folder that has a Parquet file of that name, and files of text."""
        pq.write_table(pa.Table.from_pylist([ROW]), self.folder / name)
        for path, text in files.items():
            (self.folder / path).parent.mkdir(exist_ok=True)
            (self.folder / path).write_text(text)
        self.db.attach("t", self.folder)
        return [self.folder / path for path in files]

    def test_hudi_commit(self) -> None:
        commit = {"partitionToWriteStats": {"": [{"prevCommit": "null", "path": "a"}]}}
        self.fuzz_json(PRUNING, self.folder_with("a", {".hoodie/1.commit": json.dumps(commit)}))

    def test_databricks_marker(self) -> None:
        marker = json.dumps({"added": ["part-0-tid-1-a"], "removed": ["part-0-tid-2-a", "b"]})
        paths = self.folder_with("part-0-tid-1-a", {"_committed_1": marker})
        self.fuzz_json(PRUNING, paths)
        self.fuzz_files(PRUNING, paths, mutate_bytes)

    def test_spark_log(self) -> None:
        entry = {"path": "file:///t/day=1/a%20b", "action": "add"}
        batch = "v1\n" + json.dumps(entry)
        log = {f"_spark_metadata/{name}": batch for name in ("9.compact", "10")}
        paths = self.folder_with("a b", log)
        (self.folder / "uncommitted").touch()
        self.fuzz_files(PRUNING, paths, mutate_bytes)
        self.fuzz_files(PRUNING, paths, lambda _: f"v1\n{json.dumps(mutate(entry))}".encode())

    def delta_actions(self) -> tuple[Any, list[Any]]:
        types = TYPES | {"at": "timestamp_ntz"}
        fields = [delta.field(*pair) for pair in types.items()]
        head = [
            delta.protocol("deletionVectors", "timestampNtz"),
            delta.metadata(*fields, partitions=("day", "d")),
        ]
        table = delta.Table(self.folder / "t", *head)
        bounds = {"n": 7, "at": "2024-01-02T00:00:00.000", "s": "a"}
        statistics = {"numRecords": 2, "minValues": bounds, "maxValues": bounds}
        rows = {name: [ROW[name]] * 2 for name in bounds}
        added = table.data(rows, {"day": "2024-02-29", "d": "1.50"}, statistics)
        return table, json.loads(json.dumps([*head, table.with_vector(added, [0], "u")]))

    def test_delta_partition_values_and_statistics(self) -> None:
        table, actions = self.delta_actions()

        def next_input() -> object:
            changed = (
                mutate(actions) if random.random() < 0.3 else [*actions[:2], mutate(actions[2])]
            )
            table.write_log(f"{0:020}.json", changed if isinstance(changed, list) else [changed])
            return changed

        table.write_log(f"{0:020}.json", actions)
        self.fuzz(f"SELECT sieve.attach('t', '{table.folder}'); {PRUNING}", next_input)

    def test_delta_checkpoint(self) -> None:
        table, actions = self.delta_actions()
        checkpoint = table.log / f"{0:020}.checkpoint.parquet"
        rows = pa.Table.from_pylist(actions, delta.CHECKPOINT)
        pq.write_table(rows, checkpoint, compression="none", store_schema=False)
        (table.log / f"{0:020}.json").unlink()
        self.db.attach("t", table.folder)
        self.fuzz_files(PRUNING, [checkpoint], mutate_bytes)

    def test_delta_pointers_to_a_checkpoint_and_its_sidecars(self) -> None:
        """_last_checkpoint is read only where the log's listing has several pages."""
        table, actions = self.delta_actions()
        (sidecar := table.log / "_sidecars/a.parquet").parent.mkdir()
        pq.write_table(pa.Table.from_pylist(actions[2:], delta.CHECKPOINT), sidecar)
        name = f"{0:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
        table.write_log(name, [*actions[:2], {"sidecar": {"path": sidecar.name}}])
        (table.log / f"{0:020}.json").unlink()
        (hint := table.log / "_last_checkpoint").write_text('{"version": 0, "size": 3}')
        create_server(self.db, "store", scope="s3://t/", endpoint=self.store.url)
        self.store.page_size = 2
        self.db.attach("t", "s3://t/")
        self.fuzz_files(PRUNING, [hint, table.log / name], mutate_bytes)

    def test_hive_folder_names(self) -> None:
        names = [b"n=7", b"day=2024-02-29", b"at=2024-01-02 00%3A00%3A00", b"d=1.50", b"s=a"]
        root = self.folder / "t"

        def make(parts: list[bytes]) -> list[bytes]:
            shutil.rmtree(root, ignore_errors=True)
            leaf = root.joinpath(*(os.fsdecode(part.replace(b"/", b"%2F")) for part in parts))
            leaf.mkdir(parents=True)
            with (leaf / "0.parquet").open("wb") as file:
                pq.write_table(pa.table({"v": [1]}), file)
            return parts

        def next_input() -> list[bytes]:
            chosen = random.choice(names)
            changed = mutate_bytes(chosen).replace(b"\0", b"%00")[:255]
            return make([changed if name == chosen else name for name in names])

        make(names)
        create_server(self.db, "disk", keys=False, scope=f"{self.folder}/")
        self.db.run(f"CREATE FOREIGN TABLE t {COLUMNS} SERVER disk OPTIONS (path '{root}')")
        self.fuzz(
            f"SELECT sieve.attach('inferred', '{root}'); TABLE inferred; {PRUNING}", next_input
        )

    def test_parquet_values_become_sql_values(self) -> None:
        path = self.folder / "f.parquet"
        for name in ("flat", "nested"):
            rows = pq.read_table(ROOT / f"test/data/parquet/{name}.parquet").slice(0, 20)
            pq.write_table(rows, path, compression="none", store_schema=False)
            sql = f"SELECT sieve.attach('t', '{path}'); SELECT max(t::text) FROM t"
            self.fuzz_files(sql, [path], mutate_bytes)

    def test_reply_headers(self) -> None:
        (self.folder / "lake").mkdir()
        pq.write_table(pa.Table.from_pylist([ROW]), self.folder / "lake/f.parquet")
        body = (self.folder / "lake/f.parquet").read_bytes()
        lines = [
            b"HTTP/1.1 206 Partial Content",
            f"Content-Range: bytes 0-{len(body) - 1}/{len(body)}".encode(),
            b'ETag: "7"',
            b"Last-Modified: Tue, 02 Jan 2024 00:00:00 GMT",
            b"x-amz-bucket-region: us-east-1",
        ]
        given = lines.copy()

        def answer(exchange: Exchange) -> bool:
            exchange.wfile.write(b"\r\n".join([*given, b"", body]))
            return exchange.hang_up()

        def next_input() -> list[bytes]:
            chosen = random.choice([*lines, lines[1], lines[1]])
            given[:] = [mutate_bytes(line) if line == chosen else line for line in lines]
            return given

        self.store.interfere = answer
        create_server(self.db, "store", scope="s3://lake/", endpoint=self.store.url)
        self.fuzz(f"SELECT sieve.attach('t', 's3://lake/f.parquet'); {PRUNING}", next_input)

    def test_catalog_replies(self) -> None:
        table = self.iceberg_table()
        keys = {"s3.access-key-id": "a", "s3.secret-access-key": "b", "s3.session-token": "c"}
        keys |= {"s3.session-token-expires-at-ms": str(2**42), "client.region": "us-east-1"}
        replies = {
            "oauth/tokens": {"access_token": "hush", "token_type": "bearer", "expires_in": 9},
            "config": {"defaults": {"prefix": "p"}, "overrides": {}},
            "tables": {
                "identifiers": [{"namespace": ["db"], "name": "t"}],
                "next-page-token": None,
            },
            "tables/t": {
                "metadata-location": f"{table.location}/metadata/v1.metadata.json",
                "config": keys,
                "storage-credentials": [{"prefix": table.location, "config": keys}],
            },
        }
        # A server that is new has no token yet.
        sql = f"""CREATE SERVER cat FOREIGN DATA WRAPPER sieve OPTIONS
                (catalog '{self.store.url}', endpoint '{self.store.url}', scope 's3://lake/');
            CREATE USER MAPPING FOR USER SERVER cat OPTIONS (client_id 'me', client_secret 'hush');
            IMPORT FOREIGN SCHEMA db FROM SERVER cat INTO public; {PRUNING}"""
        self.fuzz_replies(sql, replies)

    def test_replies_with_the_keys_of_a_role(self) -> None:
        self.iceberg_table()
        keys = {"AccessKeyId": "a", "SecretAccessKey": "b", "Token": "c"}
        replies = {
            "api/token": "session",
            "security-credentials/": "reader\n",
            "reader": keys | {"Expiration": "2999-01-01T00:00:00Z"},
        }
        options = {"scope": "s3://lake/", "endpoint": self.store.url, "credentials": "instance"}
        create_server(self.db, "store", False, **options)
        # Setting the address drops the keys that the session has.
        sql = f"""SET LOCAL sieve.credentials_address = '{self.store.url}';
            SELECT sieve.attach('t', 's3://lake/t/data/1.parquet')"""
        self.fuzz_replies(sql, replies)

    def test_saved_definition_of_an_archive(self) -> None:
        self.folder.chmod(0o777)
        create_server(self.db, "disk", keys=False, scope=f"{self.folder}/", writable="on")
        self.db.run(f"""
            CREATE TABLE t (n int PRIMARY KEY, s text) WITH (fillfactor = 70);
            CREATE INDEX i ON t (lower(s)); ALTER INDEX i ALTER 1 SET STATISTICS 9;
            ALTER TABLE t CLUSTER ON i, REPLICA IDENTITY USING INDEX t_pkey;
            CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW
                EXECUTE FUNCTION suppress_redundant_updates_trigger();
            COMMENT ON INDEX i IS 'a'; INSERT INTO t VALUES (1, 'a');
            SELECT sieve.archive('t', '{self.folder}/t.parquet')""")
        saved = self.db.value("""SELECT option_value FROM pg_foreign_table,
            pg_options_to_table(ftoptions) WHERE option_name = 'heap_definition'""")

        def next_input() -> str:
            changed = json.dumps(mutate(json.loads(saved)))
            self.db.run("ALTER FOREIGN TABLE t OPTIONS (SET heap_definition %s)", changed)
            return changed

        self.fuzz("SELECT sieve.restore('t')", next_input)
