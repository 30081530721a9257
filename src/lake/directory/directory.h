/* Tables that are a single file, a directory or a glob. */
#ifndef SIEVE_LAKE_DIRECTORY_DIRECTORY_H
#define SIEVE_LAKE_DIRECTORY_DIRECTORY_H

#include "lake/directory/databricks.h"
#include "lake/directory/owners.h"
#include "lake/format.h"

/*
 * A request's state is its Owners, or NULL if it takes the files as they lie. The details of a
 * directory's item are its owner's key.
 */
typedef struct DirectoryProducer
{
	WorkProducer producer;
	Request *request;
	const WorkItem *directory;
	Listing listing;
	int checked_part; /* of the listing, for signs of an owner */
	const Owner *owner;
	bool is_owners_top;
	bool has_unlogged_file;
	bool is_replaced; /* known once it has such a file; see owners_check_replaced() */
	DatabricksFolder databricks;
} DirectoryProducer;

extern WorkItem *directory_root(const Request *request);
extern DirectoryProducer *directory_open(Request *request, const WorkItem *directory);
extern void directory_close(DirectoryProducer *producer);

/* NULL for a folder's file of no bytes, as writers leave for an empty partition. */
extern OpenFile *directory_open_file(const LakeTable *table, const WorkItem *item);

/* The producer's two steps: the next entry that is part of the table, and the verdict on it. */
extern WorkItem *directory_next_entry(DirectoryProducer *producer);
extern bool directory_entry_may_match(Request *request, const WorkItem *entry);

/* The formats' functions that have files of their own. */
extern List *directory_describe(LakeTable *table, LakeFileVisitor visit, void *argument);
extern void directory_visit_files(LakeTable *table, LakeFileVisitor visit, void *argument);
extern void directory_require_files(LakeTable *table);
extern void directory_estimate(Request *request, LakeEstimate *estimate);
extern void file_estimate(Request *request, LakeEstimate *estimate);

#endif
