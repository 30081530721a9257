/* Chooses the Parquet type of each column that is written. */
#ifndef SIEVE_COPY_WRITE_SCHEMA_H
#define SIEVE_COPY_WRITE_SCHEMA_H

#include "copy/export_options.h"

#include "access/tupdesc.h"
#include "fmgr.h"

#include "parquet/write/layout.h"

/* How a datum is stored. */
typedef enum Storage
{
	AS_BOOLEAN,
	AS_INT16,
	AS_INT32,
	AS_INT64,
	AS_OID,
	AS_FLOAT4,
	AS_FLOAT8,
	AS_DECIMAL,
	AS_DATE,
	AS_TIME,
	AS_TIMESTAMP,
	AS_UUID,
	AS_BYTES,
	AS_STRING, /* its payload, which is text */
	AS_OUTPUT, /* what the type's output function makes of it */
	AS_LIST,
	AS_STRUCT,
} Storage;

/* A column, an attribute of a composite type, or an array's element. */
typedef struct ExportField
{
	Storage storage;
	int attribute; /* its place in the row or the composite value, from 0 */
	Oid type;	   /* not a domain */
	int16 length;  /* these three are as in pg_type */
	bool is_by_value;
	char alignment;

	ParquetField *node;
	ParquetColumn column;		  /* unless it is a list or a struct */
	FmgrInfo output;			  /* AS_OUTPUT */
	TupleDesc descriptor;		  /* AS_STRUCT */
	struct ExportField *children; /* one for each of the node's */
} ExportField;

typedef struct ExportSchema
{
	ExportField row; /* a struct of the columns that the files hold */
	FileLayout layout;
	List *partition_keys; /* their places in the row */
} ExportSchema;

/* Raises an error if the options name columns that the rows lack. */
extern ExportSchema *export_schema_create(TupleDesc descriptor, const ExportOptions *options);
/* NULL for a column that the files do not hold. */
extern const ExportField *export_schema_find(const ExportSchema *schema, int attribute);

#endif
