/*
 * A path becomes a stream of splits. The path is a Parquet file, a directory, a glob, a Delta or
 * Iceberg table's folder, or an Iceberg metadata file. Callers check the privilege to name it.
 *
 * Failures are raised as errors. Whatever a function returns or opens belongs to the memory
 * context that was current, and is closed or unpinned when that is reset or deleted.
 */
#ifndef SIEVE_LAKE_LAKE_H
#define SIEVE_LAKE_LAKE_H

#include "postgres.h"

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "io/read_queue.h"
#include "lake/catalog/catalog.h"
#include "parquet/metadata.h"
#include "types/cast.h"
#include "types/range.h"

/* A foreign table's options. */
typedef struct LakeOptions
{
	const char *path;		  /* for a catalog's table, only a name to show */
	CatalogName catalog_name; /* NULLs unless the server's catalog has the table */
	Store *store;
	bool has_snapshot_id;
	int64 snapshot_id;
	bool has_snapshot_time;
	TimestampTz snapshot_time;
	bool has_version;
	int64 version; /* of a Delta table */
	bool allow_outside_paths;
	bool raw_files;	 /* read a folder's files though a table format owns them */
	bool is_archive; /* its rows were a heap's, so with no file they are lost */
} LakeOptions;

typedef struct LakeColumn
{
	const char *name; /* in the files: the column_name option, else the column's own name */
	Oid type;
	int32 typmod;
	bool may_be_cut;	   /* it is the column's own name, and as long as one can be */
	bool needs_exact_name; /* since another column's differs from it only by case */
	const struct LakeSource *if_missing; /* optional: a constant for files that lack it */
	bool is_inferred;					 /* see SqlType */
	bool is_archived;					 /* likewise */
} LakeColumn;

extern void lake_init(void);

/* Opening a table */

/* One version of a table: a file's identity, an Iceberg snapshot or a Delta version. */
typedef struct LakeTable LakeTable;

/* Tables opened with equal options in the same memory context are the same version. */
extern LakeTable *lake_open(const LakeOptions *options);

/* Flat bytes from which another process opens the same version, or fails. */
extern Bytes lake_save_version(const LakeTable *table);
extern LakeTable *lake_open_version(const LakeOptions *options, Bytes version);

/* The column name that a name in a file infers: lower case, unique among taken, short enough. */
extern char *lake_infer_name(const char *name, List *taken);

typedef void (*LakeFileVisitor)(void *argument, const char *path, const ParquetMetadata *footer);

/*
 * Returns LakeColumns, with names as they are spelled at the source. With a declared schema they
 * are the whole schema. Otherwise every file is visited in path order, and they are the Hive keys.
 * A key that the files hold too has no type, since theirs counts.
 */
extern List *lake_describe(LakeTable *table, LakeFileVisitor visit, void *argument);
/* The name that the table's schema has now for a column that it had under this one, or NULL. */
extern char *lake_current_name(LakeTable *table, const char *name);
/* Visits every data file, whatever the kind of table. */
extern void lake_visit_files(LakeTable *table, LakeFileVisitor visit, void *argument);

/* Pruning */

/* The conditions of a scan. They may tighten as it runs. Callbacks may leave garbage behind. */
typedef struct LakePruner
{
	/* Is there a condition on the column? No range is worked out for the others. */
	bool (*restricts)(void *argument, int column);
	/* May a row match? There is an entry for each column, NULL where nothing is known. */
	bool (*may_match)(void *argument, const ValueRange *const *ranges);
	/* Lists values of the type, one of which every matching row holds; -1 if unknown or many. */
	int (*list_values)(void *argument, int column, Oid type, int32 typmod, int limit,
					   Datum **values);
	void *argument;
} LakePruner;

typedef struct LakeEstimate
{
	bool has_optional_columns; /* one that a file lacks is NULL, and no error */
	double files;
	double rows;
	double bytes;
	double surviving_fraction;	   /* of the files, after the pruner */
	bool *is_partition_column;	   /* for each column: is it one value in each file? */
	double *distinct_values;	   /* for each partition column; 0 if unknown */
	const ParquetMetadata *footer; /* of the only file or a sampled one; may be NULL */
} LakeEstimate;

/* Looks at a small sample. The pruner may be NULL. */
extern LakeEstimate lake_estimate(LakeTable *table, const LakeColumn *columns, int column_count,
								  const LakePruner *pruner);

/* Scanning */

/* How a nested field appears in jsonb, since fields are renamed, dropped and added. */
typedef struct LakeNestedField
{
	const char *name; /* in UTF-8; NULL when the field has been dropped */
	int added_count;  /* fields of this struct that the file lacks */
	const char **added_names;
	const char **added_json;
} LakeNestedField;

/* Where one file has a column. */
typedef struct LakeSource
{
	int field; /* position among the top-level fields of the file's schema; -1 for a constant */
	Oid type;  /* of the constant, which the caller casts if the column's is another */
	Datum value;
	bool is_null;
	bool is_missing; /* neither the file nor its table has such a column */
} LakeSource;

/* An open data file. It stays the same struct, at one address, while any split of it is held. */
typedef struct LakeFile
{
	uint64 serial;	 /* never the same for two files of a scan */
	ReadFile handle; /* the name is its path */
	uint64 size;
	const uint8 *bytes; /* all of a small file, padded; its descriptor is then -1. Else NULL */
	const ParquetMetadata *footer;
	const LakeSource *sources; /* for each column */
} LakeFile;

/*
 * A leaf of the file's schema, with the annotation that the table's own schema gives it. Unless
 * NULL, *promoted is set to the type that the table has widened it to, or to InvalidOid.
 */
extern ParquetColumn lake_file_leaf(const LakeFile *file, int leaf, SqlType *promoted);
/* NULL when a field below the top level appears just as the file has it. */
extern const LakeNestedField *lake_nested_field(const LakeFile *file, const ParquetField *field);

typedef struct LakeSplit
{
	LakeFile *file;
	int row_group;
} LakeSplit;

typedef struct LakeCounters
{
	int64 files_total; /* seen in a listing or a manifest, or counted in a skipped manifest */
	int64 files_read;
	int64 row_groups_total; /* in the files read */
	int64 bytes_total;		/* likewise */
	int64 bytes_read;		/* of data files: footers and small files */
	int64 requests;			/* to a remote store, for any purpose */
	int64 directories_read;
	int64 directories_skipped;
	int64 manifests_read;
	int64 manifests_skipped;
	int64 delete_files_read;
} LakeCounters;

typedef struct LakeScanOptions
{
	const LakeColumn *columns; /* those that the scan needs, in any order; may be none */
	int column_count;
	int filename_column;	  /* which of them holds the file's path; -1 for none */
	const LakePruner *pruner; /* may be NULL */
	double sample_fraction;	  /* of the files, for ANALYZE; 0 or 1 for all */

	/* Optional: by its statistics, the row groups of each file come in this column's order. */
	const LakeColumn *order_column;
	bool is_descending;
} LakeScanOptions;

typedef struct LakeScan LakeScan;

/* Reads nothing yet. The options are copied, but not what they point to. */
extern LakeScan *lake_scan_begin(LakeTable *table, const LakeScanOptions *options);

/*
 * Claims a row group that is not empty. With wait, false means that this process has no more to
 * do. Without it, for reading ahead, false means only that none is ready or enough files are open.
 */
extern bool lake_scan_next(LakeScan *scan, bool wait, LakeSplit *split);

extern bool lake_scan_may_have_deletes(const LakeScan *scan);
/*
 * Bit i is set when row i of the row group is deleted; NULL when none is. It may read delete files
 * and key columns, so ask only about row groups that survive pruning. It lasts as long as the
 * split.
 */
extern const uint64 *lake_split_deleted_rows(LakeScan *scan, const LakeSplit *split);

/* Raises an error if the file has changed. Call it before returning rows that were just read. */
extern void lake_file_verify(const LakeFile *file);

/* Release its reads first. */
extern void lake_split_release(LakeScan *scan, const LakeSplit *split);

/* Call when a runtime filter arrives, so that list_values() is asked again. */
extern void lake_scan_conditions_changed(LakeScan *scan);

/* What this process has counted since the last call. */
extern LakeCounters lake_scan_take_counters(LakeScan *scan);

/*
 * Stops pending reads and leaves shared memory alone; splits still held become invalid. For
 * Shutdown, ReScan and End alike, and may be repeated. The next lake_scan_next() starts over.
 */
extern void lake_scan_stop(LakeScan *scan);

/* Parallel scans. */
extern Size lake_shared_size(const LakeTable *table);
/* In the leader, for InitializeDSM and ReInitializeDSM. */
extern void lake_shared_initialize(const LakeTable *table, void *area);
/* For a worker to open. */
extern Bytes lake_shared_version(const void *area);
/* In every process, the leader too, before the first lake_scan_next(). Survives a stop. */
extern void lake_scan_attach(LakeScan *scan, void *shared);
/* For Shutdown. In the leader it means that no more rows are wanted, and stops the workers. */
extern void lake_scan_detach(LakeScan *scan);

#endif
