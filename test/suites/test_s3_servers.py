"""Tables on MinIO and SeaweedFS, which check signatures and list keys each in its own way."""

import io
import json
from collections.abc import Callable

import object_stores
from harness import FORCED, PARALLEL, ROOT, SERIAL, THOROUGH, ClusterTest, require, require_shared
from object_stores import KEY_ID, SECRET, RealStore, create_server

pa, pq = require("pyarrow"), require("pyarrow.parquet")


def parquet(**columns: object) -> bytes:
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


class Minio(ClusterTest):
    start: Callable[[], RealStore] = staticmethod(object_stores.minio)
    store: RealStore

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.store = cls.start()
        create_server(cls.db, "store", scope="s3://lake/", endpoint=cls.store.url)

    def attach(self, path: str) -> None:
        self.db.run("DROP FOREIGN TABLE IF EXISTS t")
        self.db.attach("t", path)

    def test_corpus(self) -> None:
        corpus = require_shared("corpus")
        root = self.store.put_folder(corpus, "corpus")
        for case in json.loads((corpus / "cases.json").read_text()):
            with self.subTest(case["name"]):
                self.attach(f"{root}/{case['path']}")
                for number, check in enumerate(case["checks"][:: 1 if THOROUGH else 30]):
                    self.db.set(FORCED | PARALLEL if number % 2 else SERIAL)
                    rows = [list(row) for row in self.db.text_rows(check["sql"])]
                    self.assertEqual(rows, check["expect"], check["sql"])

    def test_odd_keys(self) -> None:
        names = ["a b", "a+b", "100%", "%41", "é ü", "a&b=c", "q?#", "it's", "<x>", "~(1),;:@$!"]
        self.store.put({f"odd +é/{n}/{n}.parquet": parquet(name=[n]) for n in names})
        for scheme in ("s3", "s3a", "s3n"):
            self.attach(f"{scheme}://lake/odd +é")
            self.assertCountEqual(self.db.rows("SELECT name FROM t"), [(n,) for n in names])
        for name in names:
            self.attach(f"s3://lake/odd +é/{name}/{name}.parquet")
            self.assertEqual(self.db.value("SELECT name FROM t"), name)

    def test_copy_to(self) -> None:
        self.store.put({})
        self.db.run("ALTER SERVER store OPTIONS (writable 'true')")
        rows = """SELECT n, n % 2 || ' +é' AS k, repeat(md5(n::text), 99)
            FROM generate_series(1, 4000) n"""
        for path, more in (("out +é.parquet", ""), ("out", ", partition_by 'k'")):
            path = f"s3://lake/written/{path}"
            self.db.run(f"COPY ({rows}) TO '{path}' (FORMAT parquet, compression none{more})")
            self.attach(path)
            self.assertTrue(
                self.db.rows("SELECT n, k, repeat FROM t ORDER BY n") == self.db.rows(rows)
            )
        theirs = pq.read_table("lake/written/out +é.parquet", filesystem=self.store.client)
        self.assertEqual(theirs["n"].to_pylist(), list(range(1, 4001)))

    def test_listing_of_several_pages(self) -> None:
        file = parquet(n=[1])
        self.store.put({f"many/{i} +é.parquet": file for i in range(1010)})
        self.db.run("""CREATE FOREIGN TABLE many (n bigint, file text) SERVER store
            OPTIONS (path 's3://lake/many/', filename_column 'file')""")
        query = "SELECT sum(n), count(DISTINCT file) FROM many"
        self.assertEqual(self.db.rows(query), [(1010, 1010)])

    def test_globs_import_and_analyze(self) -> None:
        root = self.store.put_folder(ROOT / "test/data/lake", "warehouse")
        self.db.run(f"""CREATE SCHEMA imported;
            IMPORT FOREIGN SCHEMA x FROM SERVER store INTO imported OPTIONS (path '{root}')""")
        for table in ("hive", "iceberg"):
            count = self.db.value(f"SELECT count(*) FROM imported.{table}")
            self.db.run(f"ANALYZE imported.{table}")
            analyzed = "SELECT reltuples FROM pg_class WHERE oid = %s::regclass"
            self.assertEqual(self.db.value(analyzed, f"imported.{table}"), count)
            self.assertGreater(count, 0)
        self.attach(f"{root}/hive/year=*4/**/*.parquet")
        self.assertEqual(
            self.db.value("SELECT count(*) FROM t"),
            self.db.value("SELECT count(*) FROM imported.hive WHERE year = 2024"),
        )

    def test_replaced_object(self) -> None:
        self.store.put({"changing.parquet": parquet(n=[1])})
        self.attach("s3://lake/changing.parquet")
        self.assertEqual(self.db.value("SELECT n FROM t"), 1)
        self.store.put({"changing.parquet": parquet(n=[2])})
        self.assertEqual(self.db.value("SELECT n FROM t WHERE n = 2"), 2)

    def refusal(self, change: str, path: str = "s3://lake/one.parquet") -> str:
        self.store.put({"one.parquet": parquet(n=[1])})
        self.db.run(f"BEGIN; {change}")
        error = self.db.error("SELECT sieve.attach('refused', %s)", path)
        self.db.run("ROLLBACK")
        text = f"{error.message_primary} {error.message_detail} {error.message_hint}"
        self.assertNotIn(SECRET, text)
        self.assertNotIn(KEY_ID, text)
        return text

    def test_refusals_say_what_is_wrong(self) -> None:
        mapping = "ALTER USER MAPPING FOR CURRENT_USER SERVER store OPTIONS"
        self.assertIn("access key ID", self.refusal(f"{mapping} (SET access_key_id 'other')"))
        self.assertIn("secret access key", self.refusal(f"{mapping} (SET secret_access_key 'x')"))
        self.assertIn("user mapping", self.refusal("DROP USER MAPPING FOR USER SERVER store"))
        self.assertIn("No such file", self.refusal("", "s3://lake/absent"))
        everywhere = "ALTER SERVER store OPTIONS (SET scope 's3://')"
        self.assertIn("bucket does not exist", self.refusal(everywhere, "s3://absent/t"))
        if self.store is object_stores.minio():
            elsewhere = "ALTER SERVER store OPTIONS (region 'eu-west-1')"
            self.assertIn('in region "us-east-1"', self.refusal(elsewhere))
            self.assertIn("session token", self.refusal(f"{mapping} (session_token 'x')"))


if THOROUGH:

    class Seaweedfs(Minio):
        start = staticmethod(object_stores.seaweedfs)
