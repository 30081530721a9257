/*
 * What a shard really has. A foreign table only says how to parse the text that comes back, so its
 * types and collations prove nothing about how the shard would compare.
 */
#ifndef SIEVE_SCAN_SHARD_REMOTE_TABLE_H
#define SIEVE_SCAN_SHARD_REMOTE_TABLE_H

#include "postgres.h"

#include "foreign/fdwapi.h"

#include "types/key/key_codec.h"

typedef struct RemoteTable
{
	Oid relation; /* the foreign table */
	int version;  /* as server_version_num */
	bool shares_encoding;
	bool takes_filters;	   /* its server lists pg_sieve in "extensions", and the user may call it */
	Bitmapset *attributes; /* that were asked about */
	List *columns;		   /* ColumnFacts, for each of them */
} RemoteTable;

typedef struct RemoteColumn
{
	const char *name;	/* as the remote SQL may refer to it */
	const char *label;	/* for EXPLAIN */
	KeyCodec codec;		/* for the shard's type; it orders strings by their bytes */
	bool needs_collate; /* its own collation is not known to be deterministic */

	/*
	 * The shard may move a condition deep into a view. There it would compute the column on rows
	 * that a join drops, and could fail, or split the groups of a collation that ignores case. So a
	 * column that is not known to be stored is tested only on the statement's finished rows.
	 */
	bool is_fenced;
} RemoteColumn;

/* Might a shard compare such keys as we do? Needs no connection. */
extern bool remote_keys_are_possible(const KeyCodec *codec);

/* Asks the shard about these columns, with no more privileges than reading them takes. */
extern RemoteTable *remote_table_describe(const FdwRoutine *routine, const ForeignScanState *node,
										  Oid relation, const Bitmapset *attributes);

/* False unless every value of the shard's column arrives as an equal value of ours. */
extern bool remote_table_column(const RemoteTable *table, AttrNumber attribute,
								const KeyCodec *codec, RemoteColumn *column);

#endif
