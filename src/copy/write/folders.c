/*
 * The first few folders get their rows as they come. Rows for any others are sorted by folder, on
 * disk if need be, and written at the end one folder at a time. Memory thus stays bounded, row
 * groups stay large, and each file has its rows in the order in which they came.
 */
#include "copy/write/folders.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "copy/write/shred.h"
#include "lake/bytes_map.h"
#include "lake/directory/hive.h"
#include "lake/directory/owners.h"
#include "lake/listing.h"
#include "lake/names.h"
#include "pg/compat.h"

#define MOST_OPEN_FILES 32
/* Once the open files hold this much between them, the fullest ends its row group. */
#define MOST_BUFFERED_BYTES ((size_t) 128 << 20)

/* A waiting row is sorted by one integer: its folder's number, and in so many bits its own. */
#define ROW_NUMBER_BITS 43
#define MOST_FOLDERS (1 << (63 - ROW_NUMBER_BITS))

typedef struct FolderKey
{
	int attribute;
	Bytes name; /* in UTF-8 */
	FmgrInfo output;
} FolderKey;

struct ExportFolders
{
	ExportFiles *files;
	const char *root;
	const char *file_name;
	FolderKey *keys;
	int key_count;
	StringInfoData folder; /* of the current row, below the root; ends with a slash */

	/* Folders are numbered as they turn up, and the first of them have a file open. */
	bytes_map_hash *numbers;
	List *names;
	List *open_files;
	size_t buffered; /* by those */

	Tuplesortstate *waiting;
	TupleTableSlot *waiting_row;
	int64 waiting_count;
};

static void
check_root(Store *store, const char *root, bool appends)
{
	PathKind kind = store_examine(store, root, NULL);
	Listing listing;

	if (kind == PATH_FILE || kind == PATH_SPECIAL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a directory", root)));
	if (kind == PATH_MISSING)
		return;

	const char *format = appends ? owners_format_at(store, root) : NULL;

	if (format != NULL)
		ereport(WARNING,
				(errmsg("the log of the %s table \"%s\" will not name the new files", format, root),
				 errdetail("The table's readers will not see them, and a cleanup may remove them."),
				 errhint("Add them to the table with its own tools, or write to another folder.")));
	if (appends)
		return;
	listing_open(&listing, store, root);
	if (listing_next(&listing) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_FILE), errmsg("directory \"%s\" is not empty", root),
				 errhint("Use the option \"append\" to add files to those that it has.")));
}

/* Without "append" the name is fixed, so that a second statement cannot double a folder's rows. */
static const char *
choose_file_name(bool appends)
{
	uint64 unique = 0;

	if (appends && !pg_strong_random(&unique, sizeof(unique)))
		elog(ERROR, "could not generate a random name");
	return psprintf("part-%llx.parquet", (unsigned long long) unique);
}

ExportFolders *
export_folders_open(ExportFiles *files, const char *root)
{
	List *attributes = files->schema->partition_keys;
	ExportFolders *folders = palloc(sizeof(ExportFolders));

	check_root(files->store, root, files->options->appends);
	*folders = (ExportFolders){
		files,
		root,
		choose_file_name(files->options->appends),
		palloc(list_length(attributes) * sizeof(FolderKey)),
		list_length(attributes),
		.numbers = bytes_map_create(files->context, 2 * MOST_OPEN_FILES, NULL),
	};
	initStringInfo(&folders->folder);
	for (int i = 0; i < folders->key_count; i++)
	{
		FolderKey *key = &folders->keys[i];
		Form_pg_attribute column =
			TupleDescAttr(files->schema->row.descriptor, list_nth_int(attributes, i));
		Oid function;

		*key = (FolderKey){list_nth_int(attributes, i), name_to_utf8(NameStr(column->attname))};
		getTypeOutputInfo(column->atttypid, &function, &(bool){false});
		fmgr_info(function, &key->output);
	}
	return folders;
}

/* Readers take an empty value for NULL unless the column is a string, and no escape can tell. */
static void
require_string(const FolderKey *key, TupleDesc row)
{
	Form_pg_attribute column = TupleDescAttr(row, key->attribute);

	if (TypeCategory(column->atttypid) != TYPCATEGORY_STRING)
		ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
						errmsg("an empty value of column \"%s\" cannot name a folder",
							   NameStr(column->attname)),
						errdetail("As type %s it would be read back as null.",
								  format_type_be(column->atttypid)),
						errhint("Cast the column to text.")));
}

static void
name_folder(ExportFolders *folders, TupleTableSlot *row)
{
	resetStringInfo(&folders->folder);
	for (int i = 0; i < folders->key_count; i++)
	{
		FolderKey *key = &folders->keys[i];
		Bytes text = {0};

		if (!row->tts_isnull[key->attribute])
			text = portable_text(&key->output, row->tts_values[key->attribute]);
		if (text.data != NULL && text.size == 0)
			require_string(key, folders->files->schema->row.descriptor);
		/* Other readers do not take "t" and "f". */
		if (text.data != NULL && key->output.fn_oid == F_BOOLOUT)
			text = bytes_of(DatumGetBool(row->tts_values[key->attribute]) ? "true" : "false");
		hive_append_folder(&folders->folder, key->name, text);
	}
}

static ExportFile *
open_file(const ExportFolders *folders, int number)
{
	char *path = psprintf("%s%s", (char *) list_nth(folders->names, number), folders->file_name);

	return export_file_open(folders->files, path_join(folders->root, path),
							(NewFileOptions){.makes_folders = true, .is_one_of_many = true});
}

static int
add_folder(ExportFolders *folders, Bytes name)
{
	int number = list_length(folders->names);

	if (number == MOST_FOLDERS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("cannot write more than %d partitions", MOST_FOLDERS)));

	MemoryContext caller = MemoryContextSwitchTo(folders->files->context);

	bytes_map_enter(folders->numbers, name)->number = number;
	folders->names = lappend(folders->names, pnstrdup(bytes_chars(name), name.size));
	if (number < MOST_OPEN_FILES)
		folders->open_files = lappend(folders->open_files, open_file(folders, number));
	MemoryContextSwitchTo(caller);
	return number;
}

static int
find_folder(ExportFolders *folders, TupleTableSlot *row)
{
	name_folder(folders, row);

	Bytes name = {(const uint8 *) folders->folder.data, folders->folder.len};
	const BytesMapEntry *entry = bytes_map_lookup(folders->numbers, name);

	return entry != NULL ? (int) entry->number : add_folder(folders, name);
}

static void
begin_waiting(ExportFolders *folders)
{
	MemoryContext caller = MemoryContextSwitchTo(folders->files->context);
	TupleDesc row = folders->files->schema->row.descriptor;
	AttrNumber key = (AttrNumber) (row->natts + 1);
	TupleDesc descriptor = CreateTemplateTupleDesc(key);

	for (AttrNumber i = 1; i < key; i++)
		TupleDescCopyEntry(descriptor, i, row, i);
	TupleDescInitEntry(descriptor, key, NULL, INT8OID, -1, 0);
	folders->waiting_row = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	folders->waiting =
		tuplesort_begin_heap(descriptor, 1, &key, &(Oid){Int8LessOperator}, &(Oid){InvalidOid},
							 &(bool){false}, maintenance_work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
}

static void
put_off(ExportFolders *folders, int number, TupleTableSlot *row)
{
	if (folders->waiting == NULL)
		begin_waiting(folders);

	TupleTableSlot *slot = ExecClearTuple(folders->waiting_row);
	int width = folders->files->schema->row.descriptor->natts;

	memcpy(slot->tts_values, row->tts_values, width * sizeof(Datum));
	memcpy(slot->tts_isnull, row->tts_isnull, width * sizeof(bool));
	slot->tts_values[width] =
		Int64GetDatum((int64) number << ROW_NUMBER_BITS | folders->waiting_count++);
	slot->tts_isnull[width] = false;
	tuplesort_puttupleslot(folders->waiting, ExecStoreVirtualTuple(slot));
}

static void
flush_fullest(ExportFolders *folders)
{
	ExportFile *fullest = linitial(folders->open_files);
	ListCell *cell;

	foreach (cell, folders->open_files)
		if (export_file_buffered(lfirst(cell)) > export_file_buffered(fullest))
			fullest = lfirst(cell);
	folders->buffered -= export_file_buffered(fullest);
	export_file_flush(fullest);
}

bool
export_folders_add_row(ExportFolders *folders, TupleTableSlot *row)
{
	slot_getallattrs(row);

	int number = find_folder(folders, row);

	if (number >= MOST_OPEN_FILES)
	{
		put_off(folders, number, row);
		return true;
	}

	ExportFile *file = list_nth(folders->open_files, number);

	folders->buffered -= export_file_buffered(file);
	if (!export_file_add_row(file, row))
		return false;

	size_t buffered = export_file_buffered(file);

	folders->buffered += buffered;
	/* Its row group has ended, and the next row for it may never come. */
	if (buffered == 0)
		export_file_flush(file);
	if (folders->buffered > MOST_BUFFERED_BYTES)
		flush_fullest(folders);
	return true;
}

/* Resets the current memory context after each row. */
static void
write_waiting(ExportFolders *folders)
{
	TupleTableSlot *row = folders->waiting_row;
	int key_attribute = folders->files->schema->row.descriptor->natts + 1;
	int number = MOST_OPEN_FILES;
	ExportFile *file = open_file(folders, number);

	tuplesort_performsort(folders->waiting);
	while (tuplesort_gettupleslot(folders->waiting, true, false, row, NULL))
	{
		int64 key = DatumGetInt64(slot_getattr(row, key_attribute, &(bool){false}));

		CHECK_FOR_INTERRUPTS();
		if (key >> ROW_NUMBER_BITS != number)
		{
			export_file_finish(file);
			file = open_file(folders, ++number);
		}
		if (!export_file_add_row(file, row))
			return;
		MemoryContextReset(CurrentMemoryContext);
	}
	export_file_finish(file);
}

void
export_folders_finish(ExportFolders *folders)
{
	ListCell *cell;

	foreach (cell, folders->open_files)
		export_file_finish(lfirst(cell));
	if (folders->waiting == NULL)
		return;

	MemoryContext garbage =
		AllocSetContextCreate(folders->files->context, "pg_sieve row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(garbage);

	write_waiting(folders);
	MemoryContextSwitchTo(caller);
	tuplesort_end(folders->waiting);
}
