#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "lake/directory/hudi.h"
#include "lake/directory/owners.h"
#include "lake/directory/spark.h"
#include "lake/directory/telling_names.h"
#include "lake/format.h"
#include "lake/table_paths.h"
#include "types/text.h"

/* Looking above a remote folder takes requests for each level, so a clean result is kept. */
#define REMOTE_RESULT_MS 60000
#define ICEBERG_DATA_FOLDER "data"

/* Of those in one folder, the first that names files counts. */
typedef enum OwnerKind
{
	OWNER_DELTA,
	OWNER_HUDI,
	OWNER_ICEBERG,
	OWNER_SPARK,
	OWNER_KINDS
} OwnerKind;

static const struct
{
	const char *marker;
	const char *name;
} kinds[OWNER_KINDS] = {
	[OWNER_DELTA] = {"_delta_log", "Delta Lake"},
	[OWNER_HUDI] = {".hoodie", "Hudi"},
	[OWNER_ICEBERG] = {"metadata", "Iceberg"},
	[OWNER_SPARK] = {SPARK_LOG_FOLDER, "Spark streaming"},
};

typedef struct OwnedFolder
{
	OwnerKind kind;
	const char *path;
	bool names_files_below; /* in the folder from which it was found above */
} OwnedFolder;

struct Owner
{
	OwnerKind kind;
	Bytes key;			   /* the kind as a digit, then the path */
	bytes_map_hash *files; /* by their names alone, which writers make unique; NULL for Hudi */
};

struct Owners
{
	const LakeTable *table;
	bytes_map_hash *known; /* by key */
	MemoryContext context;
};

static struct
{
	uint64 hash; /* of the server and the folder */
	TimestampTz time;
} unowned_folders[64];

static bool
holds_iceberg_metadata(Store *store, const char *folder)
{
	const ListingEntry *entry;
	Listing listing;

	listing_open(&listing, store, folder);
	do
	{
		entry = listing_next(&listing);
	} while (entry != NULL && strstr(entry->name, ".metadata.json") == NULL);
	file_close(listing.directory);
	return entry != NULL;
}

bool
is_iceberg_metadata(const Listing *listing, const char *name)
{
	const OpenFile *folder = listing->directory;

	return strcmp(name, kinds[OWNER_ICEBERG].marker) == 0 &&
		   holds_iceberg_metadata(folder->store, path_join(folder->handle.name, name));
}

static bool
has_marker(Store *store, OwnedFolder folder)
{
	char *marker = path_join(folder.path, kinds[folder.kind].marker);

	return store_has_folder(store, marker) &&
		   (folder.kind != OWNER_ICEBERG || holds_iceberg_metadata(store, marker));
}

const char *
owners_format_at(Store *store, const char *folder)
{
	for (OwnerKind kind = 0; kind < OWNER_KINDS; kind++)
		if (has_marker(store, (OwnedFolder){kind, folder}))
			return kinds[kind].name;
	return NULL;
}

Owners *
owners_create(const LakeTable *table)
{
	Owners *owners = palloc(sizeof(Owners));

	*owners =
		(Owners){table, bytes_map_create(CurrentMemoryContext, 2, NULL), CurrentMemoryContext};
	return owners;
}

static void
describe_check(void *argument)
{
	const OwnedFolder *folder = argument;

	errcontext("looking for removed rows in %s table \"%s\", since option raw_files is not set",
			   kinds[folder->kind].name, folder->path);
}

static void
refuse(const LakeTable *table, OwnedFolder folder, const char *detail)
{
	ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("\"%s\" has files of the %s table \"%s\"", table->options.path,
						   kinds[folder.kind].name, folder.path),
					errdetail("%s", detail),
					folder.kind == OWNER_HUDI || folder.kind == OWNER_SPARK ?
						errhint("Set the option raw_files to read all the files anyway.") :
						errhint("Give the path of that table, or set the option raw_files to read "
								"all the files anyway.")));
}

/* Sets the owner's files, or returns why they cannot be read. */
static const char *
read_log(const Owners *owners, OwnedFolder folder, Owner *owner)
{
	const LakeOptions *own = &owners->table->options;
	const char *dead_rows = "They may hold rows that the table has deleted or replaced.";

	if (folder.kind == OWNER_HUDI)
		return hudi_only_grew(own->store, folder.path) ? NULL : dead_rows;
	if (folder.kind == OWNER_SPARK)
	{
		MemoryContext outer = MemoryContextSwitchTo(owners->context);

		owner->files = spark_committed_files(own->store, folder.path);
		MemoryContextSwitchTo(outer);
		return NULL;
	}

	LakeTable *table = lake_open(&(LakeOptions){
		.store = own->store, .path = folder.path, .allow_outside_paths = own->allow_outside_paths});

	if (table->format->only_grew == NULL || !table->format->only_grew(table))
		return dead_rows;
	owner->files = bytes_map_create(owners->context, 64, NULL);
	if (!table->format->name_plain_files(table, owner->files))
		return "Only its metadata tells what the names of their columns or folders stand for.";
	return NULL;
}

static Owner *
add_owner(Owners *owners, OwnedFolder folder, Bytes key)
{
	ErrorContextCallback context = {error_context_stack, describe_check, &folder};
	Owner *owner = MemoryContextAllocZero(owners->context, sizeof(Owner));

	error_context_stack = &context;

	const char *objection = read_log(owners, folder, owner);

	error_context_stack = context.previous;
	if (objection != NULL)
		refuse(owners->table, folder, objection);

	BytesMapEntry *entry = bytes_map_enter(owners->known, key);

	owner->kind = folder.kind;
	owner->key = entry->key;
	return entry->pointer = owner;
}

/* NULL unless such a table starts in the folder. */
static const Owner *
check_owner(Owners *owners, OwnedFolder folder)
{
	Store *store = owners->table->options.store;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "sieve owner", ALLOCSET_SMALL_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	Bytes key = bytes_of(psprintf("%d%s", folder.kind, folder.path));
	const BytesMapEntry *known = bytes_map_lookup(owners->known, key);
	const Owner *owner = known != NULL ? known->pointer : NULL;

	if (owner == NULL && has_marker(store, folder))
		owner = add_owner(owners, folder, key);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return owner;
}

static bool
names_files(const Owner *owner)
{
	return owner != NULL && owner->files != NULL;
}

static bool
may_list(const Listing *listing, const char *name)
{
	for (int i = 0; i < listing->entry_count; i++)
		if (strcmp(listing->entries[i].name, name) == 0)
			return true;
	return !listing->is_last_part;
}

const Owner *
owners_check_folder(Owners *owners, const Listing *listing)
{
	const Owner *first = NULL;

	for (OwnerKind kind = 0; kind < OWNER_KINDS; kind++)
	{
		if (!may_list(listing, kinds[kind].marker) || (kind == OWNER_SPARK && first != NULL))
			continue;

		const Owner *owner =
			check_owner(owners, (OwnedFolder){kind, listing->directory->handle.name});

		if (first == NULL && names_files(owner))
			first = owner;
	}
	return first;
}

static bool
is_partition(const char *name)
{
	return strchr(name, '=') != NULL;
}

/* Returns OwnedFolders, innermost first. A hidden folder, such as a log, holds no table's data. */
static List *
possible_owners(Store *store, const char *folder)
{
	char *path = store_resolve_folder(store, folder);
	bool is_in_partitions = true;
	List *possible = NIL;

	for (char *slash; (slash = strrchr(path, '/')) != NULL && slash > path && slash[-1] != '/';)
	{
		const char *child = slash + 1;

		*slash = '\0';
		if (name_is_hidden(child, true) || !store_covers(store, path))
			break;
		is_in_partitions &= is_partition(child);
		for (OwnerKind kind = 0; kind < OWNER_KINDS; kind++)
		{
			bool holds_its_data =
				kind == OWNER_ICEBERG ? strcmp(child, ICEBERG_DATA_FOLDER) == 0 : is_in_partitions;

			if (!holds_its_data && (kind == OWNER_ICEBERG || kind == OWNER_SPARK))
				continue;

			OwnedFolder *owned = palloc(sizeof(OwnedFolder));

			*owned = (OwnedFolder){kind, pstrdup(path), holds_its_data};
			possible = lappend(possible, owned);
		}
	}
	return possible;
}

/* Returns whether there is any owner, and sets the one that names the folder's files. */
static bool
check_ancestors(Owners *owners, const char *folder, const Owner **first)
{
	Store *store = owners->table->options.store;
	List *possible = possible_owners(store, folder);
	bool is_owned = false;
	ListCell *cell;

	foreach (cell, possible)
	{
		const OwnedFolder *owned = lfirst(cell);

		listing_prefetch(store, path_join(owned->path, kinds[owned->kind].marker));
	}
	foreach (cell, possible)
	{
		const OwnedFolder *owned = lfirst(cell);
		const Owner *owner =
			owned->kind != OWNER_SPARK || *first == NULL ? check_owner(owners, *owned) : NULL;

		is_owned |= owner != NULL;
		if (*first == NULL && owned->names_files_below && names_files(owner))
			*first = owner;
	}
	return is_owned;
}

const Owner *
owners_check_above(Owners *owners, const char *folder)
{
	Store *store = owners->table->options.store;
	const char *server = store_server_name(store);
	uint64 hash = hash_bytes_extended((const uint8 *) folder, (int) strlen(folder),
									  hash_bytes((const uint8 *) server, (int) strlen(server)));
	size_t slot = hash % lengthof(unowned_folders);
	TimestampTz now = GetCurrentTimestamp();
	const Owner *owner = NULL;

	if (unowned_folders[slot].hash == hash &&
		!TimestampDifferenceExceeds(unowned_folders[slot].time, now, REMOTE_RESULT_MS))
		return NULL;
	if (!check_ancestors(owners, folder, &owner) && store_is_remote(store))
	{
		unowned_folders[slot].hash = hash;
		unowned_folders[slot].time = now;
	}
	return owner;
}

/* A statement may pass over a table many times, and each process warns of a kind only once. */
static bool
is_first_warning(const Owners *owners, const char *kind)
{
	static TimestampTz statement;
	static List *given;
	const char *path = owners->table->options.path;
	int hash = (int) hash_combine(hash_bytes((const uint8 *) path, (int) strlen(path)),
								  hash_bytes((const uint8 *) kind, (int) strlen(kind)));

	if (statement != GetCurrentStatementStartTimestamp())
	{
		list_free(given);
		given = NIL;
		statement = GetCurrentStatementStartTimestamp();
	}
	if (list_member_int(given, hash))
		return false;

	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);

	given = lappend_int(given, hash);
	MemoryContextSwitchTo(outer);
	return true;
}

/* A table that only grew reads rightly, and its names do not tell that. So most signs only warn. */
void
owners_check_name(const Owners *owners, const char *folder, const char *file_name)
{
	char *path = path_join(folder, file_name);
	bool is_change;
	const char *format = format_told_by_path(path, &is_change);

	if (format != NULL && (is_change || is_first_warning(owners, format)))
		ereport(
			is_change ? ERROR : WARNING,
			(errcode(is_change ? ERRCODE_WRONG_OBJECT_TYPE : ERRCODE_WARNING),
			 errmsg("\"%s\" has files of a %s table", printable_name(owners->table->options.path),
					format),
			 errdetail("Such files as \"%s\" may hold rows that the table has deleted, replaced "
					   "or never committed.",
					   printable_name(path)),
			 errhint("Set the option raw_files to read all the files anyway.")));
	pfree(path);
}

Bytes
owner_key(const Owner *owner)
{
	return owner != NULL ? owner->key : (Bytes){0};
}

static OwnedFolder
folder_of_key(Bytes key)
{
	return (OwnedFolder){key.data[0] - '0', pnstrdup(bytes_chars(key) + 1, key.size - 1)};
}

const Owner *
owners_find(Owners *owners, Bytes key)
{
	if (key.size == 0)
		return NULL;

	OwnedFolder folder = folder_of_key(key);
	const Owner *owner = check_owner(owners, folder);

	pfree(unconstify(char *, folder.path));
	return owner;
}

/* Any other folder may hold files that have nothing to do with the table. */
const Owner *
owner_of_subfolder(const Owner *owner, bool is_top, const char *name)
{
	if (owner != NULL && owner->kind == OWNER_ICEBERG)
		return !is_top || strcmp(name, ICEBERG_DATA_FOLDER) == 0 ? owner : NULL;
	return is_partition(name) ? owner : NULL;
}

bool
owner_leaves_out(const Owner *owner, bool is_top, const char *file_name)
{
	return owner != NULL && !(is_top && owner->kind == OWNER_ICEBERG) &&
		   bytes_map_lookup(owner->files, bytes_of(file_name)) == NULL;
}

bool
owners_check_replaced(const Owners *owners, const Owner *owner, const char *folder)
{
	if (owner->kind != OWNER_SPARK)
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "sieve lost files", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	SparkLoss loss = spark_find_loss(owner->files, owners->table->options.store, folder);

	if (loss == SPARK_LOST_SOME)
		refuse(owners->table, folder_of_key(owner->key),
			   psprintf("Some files that its log names are gone from \"%s\", and others there "
						"may either replace them or be uncommitted.",
						folder));
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return loss == SPARK_LOST_ALL;
}

void
owners_check_left_out(const Owners *owners, const Owner *owner, const char *folder,
					  const char *file_name, bool is_first)
{
	const LakeOptions *options = &owners->table->options;

	if (owner->kind != OWNER_SPARK)
		return;

	bool is_foreign =
		!is_spark_file_name(file_name) ||
		(is_first && spark_had_batch_job(options->store, folder, folder_of_key(owner->key).path));

	if (is_foreign && is_first_warning(owners, kinds[OWNER_SPARK].name))
		ereport(WARNING,
				(errmsg("leaving out files of \"%s\" that are not in the log of its Spark stream",
						printable_name(options->path)),
				 errdetail("Another job seems to have written such files as \"%s\".",
						   printable_name(path_join(folder, file_name))),
				 errhint("Move them out of the stream's folder, or set the option raw_files to "
						 "read all the files, uncommitted ones too.")));
}
