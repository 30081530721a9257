/*
 * A table format leaves deleted and replaced rows in its folder, which only its metadata tells from
 * live ones. So its files are refused as a plain directory's, unless nothing was ever removed. Even
 * then a write that failed may have left files, and those are left out.
 */
#ifndef SIEVE_LAKE_DIRECTORY_OWNERS_H
#define SIEVE_LAKE_DIRECTORY_OWNERS_H

#include "lake/listing.h"
#include "lake/table.h"

/* The owners that one process has met in one pass over a table. */
typedef struct Owners Owners;
/* A table whose log names the files that count. NULL stands for none, and then all files count. */
typedef struct Owner Owner;

extern Owners *owners_create(const LakeTable *table);

/* These raise the refusal. This one is for a table that starts above, within the scope. */
extern const Owner *owners_check_above(Owners *owners, const char *folder);
/* For a table that starts in the listed folder. The listing must be at its first part. */
extern const Owner *owners_check_folder(Owners *owners, const Listing *listing);
/* For formats that only their names give away. */
extern void owners_check_name(const Owners *owners, const char *folder, const char *file_name);

/* The key by which any process finds the owner again. It has no bytes for none. */
extern Bytes owner_key(const Owner *owner);
extern const Owner *owners_find(Owners *owners, Bytes key);

/* Both are for an entry of an owned folder. is_top says that the table starts in that folder. */
extern const Owner *owner_of_subfolder(const Owner *owner, bool is_top, const char *name);
extern bool owner_leaves_out(const Owner *owner, bool is_top, const char *file_name);
/*
 * Ask before a folder's first file is left out. True if another job has replaced all that a stream
 * wrote there, as compaction does, so that the log says nothing of it. Refuses if only some is
 * gone.
 */
extern bool owners_check_replaced(const Owners *owners, const Owner *owner, const char *folder);
/*
 * Call it for each file that is left out, and say if it is its folder's first. It warns of what
 * another job has added to a stream's folder, and not of the stream's own uncommitted files.
 */
extern void owners_check_left_out(const Owners *owners, const Owner *owner, const char *folder,
								  const char *file_name, bool is_first);

/* The name of the format whose table starts in the folder, or NULL. */
extern const char *owners_format_at(Store *store, const char *folder);
/* Is the listed directory Iceberg's, and so holds no data files? */
extern bool is_iceberg_metadata(const Listing *listing, const char *name);

#endif
