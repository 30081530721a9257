"""Writes Iceberg tables from the specification, with features that pyiceberg cannot write.

Partition values and bounds come from pyiceberg's transforms, and bitmaps from pyroaring, so that
they owe nothing to the reader under test.
"""

from __future__ import annotations

import itertools
import json
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pyroaring
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.transforms import parse_transform

Json = dict[str, Any]
SYNC = bytes(range(16))
FILE_PATH_ID, POSITION_ID = 2147483546, 2147483545
FIRST_COMMIT_MS = 1_700_000_000_000


def varint(number: int) -> bytes:
    rest, encoded = (number << 1) ^ (number >> 63), bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*encoded, rest])


def encode(schema: Any, value: Any) -> bytes:
    """Avro's binary encoding. A union is null and one other type."""
    if isinstance(schema, list):
        return varint(0) if value is None else varint(1) + encode(schema[1], value)
    kind = schema if isinstance(schema, str) else schema["type"]
    if kind == "record":
        return b"".join(encode(f["type"], value.get(f["name"])) for f in schema["fields"])
    if kind == "array":
        items = b"".join(encode(schema["items"], item) for item in value)
        return (varint(len(value)) + items if value else b"") + varint(0)
    if kind in ("int", "long"):
        return varint(value)
    if kind in ("boolean", "float", "double"):
        return struct.pack({"boolean": "?", "float": "<f", "double": "<d"}[kind], value)
    data = value.encode() if isinstance(value, str) else bytes(value)
    return varint(len(data)) + data


def compress(codec: str, block: bytes) -> bytes:
    if codec == "deflate":
        return zlib.compress(block)[2:-4]
    if codec == "snappy":
        return bytes(pa.compress(block, "snappy", asbytes=True)) + zlib.crc32(block).to_bytes(4)
    return bytes(pa.compress(block, "zstd", asbytes=True)) if codec == "zstandard" else block


def avro_file(schema: Json, records: list[Json], codec: str, header: Json | None = None) -> bytes:
    pairs = {"avro.schema": json.dumps(schema), "avro.codec": codec} | (header or {})
    parts = [b"Obj\x01", varint(len(pairs))]
    parts += [encode("string", text) for pair in pairs.items() for text in pair]
    parts += [varint(0), SYNC]
    for start in range(0, len(records), 50):
        batch = records[start : start + 50]
        block = compress(codec, b"".join(encode(schema, record) for record in batch))
        parts += [varint(len(batch)), encode("bytes", block), SYNC]
    return b"".join(parts)


def record(name: str, *fields: tuple[int, str, Any]) -> Json:
    members = [{"field-id": id_, "name": member, "type": type_} for id_, member, type_ in fields]
    return {"type": "record", "name": name, "fields": members}


def optional_array(items: Any) -> list[Any]:
    return ["null", {"type": "array", "items": items}]


def metric(id_: int, name: str, key_id: int, kind: str) -> tuple[int, str, Any]:
    pair = record(f"k{key_id}", (key_id, "key", "int"), (key_id + 1, "value", kind))
    return id_, name, optional_array(pair)


def manifest_schema(partition: Json) -> Json:
    data_file = record(
        "r2",
        (134, "content", "int"),
        (100, "file_path", "string"),
        (101, "file_format", "string"),
        (102, "partition", partition),
        (103, "record_count", "long"),
        (104, "file_size_in_bytes", "long"),
        metric(109, "value_counts", 119, "long"),
        metric(110, "null_value_counts", 121, "long"),
        metric(137, "nan_value_counts", 138, "long"),
        metric(125, "lower_bounds", 126, "bytes"),
        metric(128, "upper_bounds", 129, "bytes"),
        (131, "key_metadata", ["null", "bytes"]),
        (135, "equality_ids", optional_array("int")),
        (143, "referenced_data_file", ["null", "string"]),
        (144, "content_offset", ["null", "long"]),
        (145, "content_size_in_bytes", ["null", "long"]),
    )
    return record(
        "manifest_entry",
        (0, "status", "int"),
        (1, "snapshot_id", ["null", "long"]),
        (3, "sequence_number", ["null", "long"]),
        (2, "data_file", data_file),
    )


SUMMARY = record(
    "r508",
    (509, "contains_null", "boolean"),
    (510, "lower_bound", ["null", "bytes"]),
    (511, "upper_bound", ["null", "bytes"]),
)
MANIFEST_LIST = record(
    "manifest_file",
    (500, "manifest_path", "string"),
    (501, "manifest_length", "long"),
    (502, "partition_spec_id", "int"),
    (517, "content", "int"),
    (515, "sequence_number", "long"),
    (504, "added_files_count", "int"),
    (505, "existing_files_count", "int"),
    (512, "added_rows_count", "long"),
    (513, "existing_rows_count", "long"),
    (507, "partitions", optional_array(SUMMARY)),
)
AVRO_TYPES = {"date": "int", "time": "long", "timestamp": "long", "timestamptz": "long"} | {
    name: name for name in ("boolean", "int", "long", "float", "double", "string")
}


def column(id_: int, name: str, type_: Any, **more: Any) -> Json:
    return {"id": id_, "name": name, "required": False, "type": type_} | {
        key.replace("_", "-"): value for key, value in more.items()
    }


def plain_values(values: Any) -> list[Any]:
    """An Arrow column as pyiceberg's transforms and conversions want it."""
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.int32() if values.type == pa.date32() else pa.int64())
    return list(values.to_pylist())


@dataclass
class File:
    """A data or delete file, as a manifest will describe it."""

    fields: Json
    spec_id: int
    partition: list[tuple[Any, Any]]  # a type and a value for each field of the spec
    status: int = 1
    sequence_number: int | None = None


@dataclass
class Table:
    folder: Path
    columns: list[Json]
    location: str = "file:///warehouse/table"
    codec: str = "deflate"
    version: int = 2
    properties: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("data", "metadata"):
            (self.folder / name).mkdir(parents=True)
        self.schemas = [self.columns]
        self.specs: list[list[Json]] = [[]]
        self.snapshots: list[Json] = []
        self.manifests: list[Json] = []
        self.numbers = itertools.count(1)
        self.metadata_version = 0

    def evolve(self, columns: list[Json]) -> None:
        self.columns = columns
        self.schemas.append(columns)

    def partition_by(self, *fields: tuple[int, str]) -> None:
        first = 1000 + sum(map(len, self.specs))
        self.specs.append(
            [
                {"field-id": id_, "name": f"p{id_}", "source-id": source, "transform": transform}
                for id_, (source, transform) in enumerate(fields, first)
            ]
        )

    def schema(self) -> Schema:
        return Schema.model_validate({"type": "struct", "fields": self.columns})

    def arrow(self, rows: list[Json], names: list[str] | None = None) -> Any:
        """Rows with field ids, in the current types."""
        table = pa.Table.from_pylist(rows, schema_to_pyarrow(self.schema()))
        return table.select(names) if names is not None else table

    def partitions(self, rows: Any) -> list[tuple[tuple[Any, Any], ...]]:
        """Each row's partition under the current spec."""
        schema, fields = self.schema(), []
        for part in self.specs[-1]:
            source = schema.find_field(part["source-id"])
            transform = parse_transform(part["transform"])
            apply = transform.transform(source.field_type)
            result = transform.result_type(source.field_type)
            fields.append([(result, apply(value)) for value in plain_values(rows[source.name])])
        return list(zip(*fields, strict=True)) if fields else [()] * len(rows)

    def write(self, rows: Any, partition: Any = (), content: int = 0, **options: Any) -> File:
        name = f"data/{next(self.numbers)}.parquet"
        pq.write_table(rows, self.folder / name, **options)
        return self.describe(name, len(rows), partition, content)

    def describe(self, name: str, count: int, partition: Any, content: int) -> File:
        fields = {
            "content": content,
            "file_path": f"{self.location}/{name}",
            "file_format": "PARQUET",
            "record_count": count,
            "file_size_in_bytes": (self.folder / name).stat().st_size,
        }
        return File(fields, len(self.specs) - 1 if partition else 0, list(partition))

    def data(self, rows: list[Json], metrics: bool = False, **options: Any) -> list[File]:
        """A data file for each partition of the rows."""
        table = self.arrow(rows)
        groups: dict[Any, list[int]] = {}
        for position, partition in enumerate(self.partitions(table)):
            groups.setdefault(partition, []).append(position)
        files = []
        for partition, positions in groups.items():
            files.append(self.write(table.take(positions), partition, **options))
            files[-1].fields |= self.metrics(table.take(positions)) if metrics else {}
        return files

    def metrics(self, rows: Any) -> Json:
        found: Json = {"value_counts": [], "null_value_counts": []}
        found |= {"lower_bounds": [], "upper_bounds": []}
        for source in self.schema().fields:
            values = [v for v in plain_values(rows[source.name]) if v is not None]
            ordered = sorted(v for v in values if v == v)
            numbers = [len(rows), len(rows) - len(values)]
            bounds = [to_bytes(source.field_type, v) for v in ordered[:1] + ordered[-1:]]
            for pairs, value in zip(found.values(), numbers + bounds, strict=False):
                pairs.append({"key": source.field_id, "value": value})
        return found

    def position_deletes(self, targets: list[tuple[File, list[int]]]) -> File:
        ids = [{"PARQUET:field_id": str(id_)} for id_ in (FILE_PATH_ID, POSITION_ID)]
        schema = pa.schema(
            [("file_path", pa.string(), False, ids[0]), ("pos", pa.int64(), False, ids[1])]
        )
        pairs = sorted((f.fields["file_path"], p) for f, positions in targets for p in positions)
        rows = pa.table([[path for path, _ in pairs], [p for _, p in pairs]], schema=schema)
        file = self.write(rows, targets[0][0].partition, content=1)
        file.spec_id = targets[0][0].spec_id
        return file

    def equality_deletes(self, keys: list[Json], like: File | None = None) -> File:
        """Deletes in the partition of a data file, or else in the whole table."""
        names = list(keys[0])
        file = self.write(self.arrow(keys, names), like.partition if like else (), content=2)
        file.spec_id = like.spec_id if like else 0
        file.fields["equality_ids"] = [self.schema().find_field(name).field_id for name in names]
        return file

    def deletion_vector(self, target: File, positions: list[int]) -> File:
        bitmap = pyroaring.BitMap(positions, optimize=True).serialize()
        body = b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + bitmap
        blob = len(body).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
        name = f"data/{next(self.numbers)}.puffin"
        footer = json.dumps({"blobs": [{"offset": 4, "length": len(blob)}]}).encode()
        ending = b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
        (self.folder / name).write_bytes(b"PFA1" + blob + ending)
        file = self.describe(name, len(set(positions)), target.partition, content=1)
        file.spec_id = target.spec_id
        file.fields |= {
            "file_format": "PUFFIN",
            "referenced_data_file": target.fields["file_path"],
            "content_offset": 4,
            "content_size_in_bytes": len(blob),
        }
        return file

    def add_manifest(self, files: list[File]) -> None:
        """The files must be of one spec, and all data or all deletes."""
        spec, types = self.specs[files[0].spec_id], [type_ for type_, _ in files[0].partition]
        members = [
            (part["field-id"], part["name"], ["null", AVRO_TYPES.get(str(type_), "bytes")])
            for part, type_ in zip(spec, types, strict=True)
        ]
        entries = [self.entry(file) for file in files]
        header = {"partition-spec-id": str(files[0].spec_id)}
        data = avro_file(manifest_schema(record("r102", *members)), entries, self.codec, header)
        name = f"metadata/manifest-{next(self.numbers)}.avro"
        (self.folder / name).write_bytes(data)
        live = [file for file in files if file.status != 2]
        self.manifests.append(
            {
                "manifest_path": f"{self.location}/{name}",
                "manifest_length": len(data),
                "partition_spec_id": files[0].spec_id,
                "content": min(files[0].fields["content"], 1),
                "sequence_number": len(self.snapshots) + 1,
                "added_files_count": len(live),
                "existing_files_count": 0,
                "added_rows_count": sum(file.fields["record_count"] for file in live),
                "existing_rows_count": 0,
                "partitions": [summarize(files, i) for i in range(len(spec))],
            }
        )

    def entry(self, file: File) -> Json:
        partition = {
            part["name"]: v if v is None or str(type_) in AVRO_TYPES else to_bytes(type_, v)
            for part, (type_, v) in zip(self.specs[file.spec_id], file.partition, strict=True)
        }
        return {
            "status": file.status,
            "sequence_number": file.sequence_number,
            "data_file": file.fields | {"partition": partition},
        }

    def commit(self, files: list[File], per_manifest: int = 1_000_000) -> int:
        """Adds the files in a new snapshot, and returns its id."""
        groups: dict[Any, list[File]] = {}
        for file in files:
            groups.setdefault((file.spec_id, file.fields["content"] > 0), []).append(file)
        for group in groups.values():
            for start in range(0, len(group), per_manifest):
                self.add_manifest(group[start : start + per_manifest])
        number = len(self.snapshots) + 1
        name = f"metadata/snap-{number}.avro"
        (self.folder / name).write_bytes(avro_file(MANIFEST_LIST, self.manifests, self.codec))
        self.snapshots.append(
            {
                "snapshot-id": 1000 + number,
                "sequence-number": number,
                "timestamp-ms": FIRST_COMMIT_MS + 60_000 * number,
                "manifest-list": f"{self.location}/{name}",
                "schema-id": len(self.schemas) - 1,
            }
        )
        self.save()
        return 1000 + number

    def metadata(self) -> Json:
        return {
            "format-version": self.version,
            "location": self.location,
            "current-schema-id": len(self.schemas) - 1,
            "schemas": [
                {"type": "struct", "schema-id": i, "fields": fields}
                for i, fields in enumerate(self.schemas)
            ],
            "default-spec-id": len(self.specs) - 1,
            "partition-specs": [{"spec-id": i, "fields": f} for i, f in enumerate(self.specs)],
            "properties": self.properties,
            "current-snapshot-id": self.snapshots[-1]["snapshot-id"] if self.snapshots else None,
            "snapshots": self.snapshots,
            "snapshot-log": [
                {key: s[key] for key in ("snapshot-id", "timestamp-ms")} for s in self.snapshots
            ],
        }

    def save(self, changes: Json | None = None) -> Path:
        """Writes the next metadata file, which appears all at once."""
        self.metadata_version += 1
        partial = self.folder / "metadata/partial"
        partial.write_text(json.dumps(self.metadata() | (changes or {})))
        return partial.rename(partial.with_name(f"v{self.metadata_version}.metadata.json"))


def summarize(files: list[File], position: int) -> Json:
    type_ = files[0].partition[position][0]
    values = [file.partition[position][1] for file in files]
    ordered = sorted(v for v in values if v is not None and v == v)
    return {
        "contains_null": None in values,
        "lower_bound": to_bytes(type_, ordered[0]) if ordered else None,
        "upper_bound": to_bytes(type_, ordered[-1]) if ordered else None,
    }
