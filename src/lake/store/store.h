/*
 * Where files live, and who may reach them. A store is a foreign server as one user sees it: a
 * scope, and for an object store an address and keys. Every path that is opened, examined, listed
 * or written is checked against the scope. Making a store does no I/O.
 *
 * A store belongs to the memory context that was current. Failures are raised as errors.
 */
#ifndef SIEVE_LAKE_STORE_STORE_H
#define SIEVE_LAKE_STORE_STORE_H

#include "postgres.h"

typedef struct Store Store;

/* One version of a file. For an object, all but the size are hashes: of store, path and ETag. */
typedef struct FileIdentity
{
	uint64 device;
	uint64 inode;
	uint64 size;
	int64 modified_ns;
	int64 changed_ns;
} FileIdentity;

typedef enum PathKind
{
	PATH_MISSING, /* errno says why */
	PATH_FILE,
	PATH_FOLDER,
	PATH_SPECIAL, /* a pipe, a socket or a device */
} PathKind;

/* What an object store's listing says of a file. */
typedef struct ListedVersion
{
	uint64 size;
	uint64 version;
} ListedVersion;

extern void stores_init(void);

/* For a local path that no user chose, or one who may reach any. It checks no privilege. */
extern Store *store_of_own_files(void);
/* For a table that exists. It needs no privilege; the user's mapping gives the keys. */
extern Store *store_of_server(Oid server, Oid user);
/* For a server on which the caller has checked USAGE. With no scope it takes more than that. */
extern Store *store_of_named_server(const char *name);
/*
 * For a path that the current user names: the longest scope that covers it among the servers that
 * they may use, or else the server's own files if they have pg_read_server_files.
 */
extern Store *store_for_reading(const char *path);
/* The same among writable servers, with pg_write_server_files. Only such a store can write. */
extern Store *store_for_writing(const char *path);

extern const char *store_server_name(const Store *store);
extern bool store_is_remote(const Store *store);
/* How many HTTP requests it has made since the last call. */
extern int64 store_take_request_count(Store *store);
/* Do both reach the same files with the same keys? */
extern bool store_equals(const Store *a, const Store *b);

/* Is the path within the scope, so that it may be examined? */
extern bool store_covers(Store *store, const char *path);
/* Follows symbolic links. The identity may be NULL, and is set only for a file. */
extern PathKind store_examine(Store *store, const char *path, FileIdentity *identity);
/* Asks less of a remote store than store_examine() does. */
extern bool store_has_folder(Store *store, const char *path);
/* The folder's one spelling: no symbolic links, no slash at the end, "s3" for "s3a". */
extern char *store_resolve_folder(Store *store, const char *path);

/* Accepts a file that is missing. */
extern void store_remove_file(Store *store, const char *path);

/* Ends the requests that were made ahead of need, and forgets what recent ones found. */
extern void store_forget_lookups(void);

extern bool path_is_url(const char *path);
extern char *path_join(const char *folder, const char *name);

#endif
