/* A data file, from when a scan opens it until its last split is released. */
#ifndef SIEVE_LAKE_DATA_FILE_H
#define SIEVE_LAKE_DATA_FILE_H

#include "lake/footer.h"
#include "lake/iceberg/columns.h"
#include "lake/work_queue.h"

typedef struct DataFile
{
	LakeFile public;
	MemoryContext context;
	const WorkItem *item;
	FooterRead footer_read;
	IcebergFile *iceberg;

	FileTicket ticket;
	bool is_joined; /* another process opened it first, and counts it */
	RowGroupCursor cursor;
	int references; /* its splits, and the scan while there may be more */
	dlist_node node;
} DataFile;

/* The Iceberg scan is NULL for other tables. */
extern DataFile *data_file_open(Request *request, IcebergScan *iceberg, const WorkItem *item);
/* Once the footer is there, finds the columns. */
extern void data_file_bind(DataFile *file, Request *request, IcebergScan *iceberg);
extern void data_file_release(DataFile *file);

/* Offers its row groups to other processes, if it is worth their opening it too. */
extern void data_file_share(DataFile *file, WorkQueue *queue);
/* -1 when none is left. Skips those that are empty. */
extern int data_file_claim_row_group(DataFile *file, WorkQueue *queue);

#endif
