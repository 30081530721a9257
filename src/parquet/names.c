/* The format's own names for types and encodings. */
#include "parquet/format.h"
#include "parquet/metadata.h"

#define NAME_AT(names, index) ((size_t) (index) < LENGTH_OF(names) ? (names)[index] : NULL)

const char *
parquet_physical_name(ParquetPhysical physical)
{
	static const char *const names[] = {
		"BOOLEAN", "INT32",	 "INT64",	   "INT96",
		"FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY",
	};

	return NAME_AT(names, physical);
}

const char *
parquet_logical_name(ParquetLogical logical)
{
	static const char *const names[] = {
		[LOGICAL_STRING] = "STRING",	   [LOGICAL_ENUM] = "ENUM",
		[LOGICAL_JSON] = "JSON",		   [LOGICAL_BSON] = "BSON",
		[LOGICAL_UUID] = "UUID",		   [LOGICAL_INTEGER] = "INTEGER",
		[LOGICAL_DECIMAL] = "DECIMAL",	   [LOGICAL_FLOAT16] = "FLOAT16",
		[LOGICAL_DATE] = "DATE",		   [LOGICAL_TIME] = "TIME",
		[LOGICAL_TIMESTAMP] = "TIMESTAMP", [LOGICAL_INTERVAL] = "INTERVAL",
		[LOGICAL_NULL] = "UNKNOWN",
	};

	return NAME_AT(names, logical);
}

const char *
parquet_encoding_name(int encoding)
{
	static const char *const names[] = {
		[ENCODING_PLAIN] = "PLAIN",
		[ENCODING_PLAIN_DICTIONARY] = "PLAIN_DICTIONARY",
		[ENCODING_RLE] = "RLE",
		[ENCODING_BIT_PACKED] = "BIT_PACKED",
		[ENCODING_DELTA_BINARY_PACKED] = "DELTA_BINARY_PACKED",
		[ENCODING_DELTA_LENGTH_BYTE_ARRAY] = "DELTA_LENGTH_BYTE_ARRAY",
		[ENCODING_DELTA_BYTE_ARRAY] = "DELTA_BYTE_ARRAY",
		[ENCODING_RLE_DICTIONARY] = "RLE_DICTIONARY",
		[ENCODING_BYTE_STREAM_SPLIT] = "BYTE_STREAM_SPLIT",
	};

	return NAME_AT(names, encoding);
}
