/* Writes a filter as conditions that a shard can run. */
#ifndef SIEVE_SCAN_SHARD_CONDITIONS_H
#define SIEVE_SCAN_SHARD_CONDITIONS_H

#include "postgres.h"

#include "lib/stringinfo.h"

#include "scan/shard/remote_table.h"
#include "types/key/key_set.h"

/* Keys travel only as parameters, never in the SQL. */
typedef struct Conditions
{
	StringInfoData sql;
	StringInfoData fenced_sql; /* on columns that are fenced */
	int first_parameter;	   /* the number of the first that is ours */
	List *parameters;		   /* Const */
	List *descriptions;		   /* strings for EXPLAIN, free of key values */
} Conditions;

extern void conditions_init(void);

/* Adds conditions that every row whose column is in the set meets; maybe none. */
extern void conditions_add(Conditions *conditions, const RemoteTable *table,
						   const RemoteColumn *column, const KeySet *set);

#endif
