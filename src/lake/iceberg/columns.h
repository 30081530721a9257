/* Finds the table's fields in one of its Parquet files. */
#ifndef SIEVE_LAKE_ICEBERG_COLUMNS_H
#define SIEVE_LAKE_ICEBERG_COLUMNS_H

#include "lake/iceberg/scan.h"

/* What a scan knows of an open data file. */
typedef struct IcebergFile
{
	const WorkItem *item;
	const LakeFile *file;
	MemoryContext context;
	List *changed_fields;

	bool has_read_positions;
	uint64 *deleted_positions; /* a bit for each row of the file, or NULL */
	uint64 **deleted_rows;	   /* for each row group that is being read */
} IcebergFile;

extern IcebergFile *iceberg_bind_columns(IcebergScan *scan, const WorkItem *item,
										 const LakeFile *file, LakeSource *sources);
extern const LakeNestedField *iceberg_nested_field(const IcebergFile *file,
												   const ParquetField *field);

/* A primitive at any depth of structs, as a column of the file; -1 if it has none. */
extern int iceberg_find_column(const IcebergScan *scan, const ParquetMetadata *footer, int32 id);
/* The value of a field that a data file lacks: its partition's, its default, or NULL. */
extern LakeSource iceberg_missing_field(IcebergScan *scan, const IcebergFile *file,
										const IcebergField *field);

#endif
