#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "lake/names.h"
#include "parquet/assemble.h"
#include "pg/fault.h"
#include "scan/parquet/records.h"
#include "types/parquet/converter.h"
#include "types/parquet/inference.h"

/* There is one for each field. With no type the field is passed over, with all that is below it. */
struct RecordReader
{
	Oid type;
	Converter *converter; /* of a primitive, unless it is always NULL */
	Cast *cast;			  /* otherwise, from what is built to a domain over it */
	RecordReader *children;
	RecordReader *parent;
	int attribute; /* its index in the parent's descriptor */

	/* The value that is being built. */
	ArrayBuildState *array;
	TupleDesc descriptor;
	Datum *values;
	bool *is_null;
};

typedef struct Walk
{
	RecordReader *root;
	RecordReader *container; /* the innermost that has begun and not ended */
	Datum value;
	bool is_null;
} Walk;

static void prepare(RecordReader *reader, const LakeFile *file, const ParquetField *field,
					SqlType declared);

static SqlType
base_of(SqlType type)
{
	type.oid = getBaseTypeAndTypmod(type.oid, &type.typmod);
	return type;
}

/* NULL for a field that an Iceberg or Delta table has dropped. */
static const char *
current_name(const LakeFile *file, const ParquetField *field)
{
	const LakeNestedField *evolved = lake_nested_field(file, field);

	return evolved != NULL ? evolved->name : field->name;
}

/* The first of the fields that no attribute has yet, or -1. */
static int
find_field(const RecordReader *reader, const LakeFile *file, const ParquetField *parent,
		   const char *attribute, NameMatch wanted)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const char *name = current_name(file, &parent->children[i]);

		if (name != NULL && !OidIsValid(reader->children[i].type) &&
			name_match(bytes_of(name), name_to_utf8(attribute)) == wanted)
			return i;
	}
	return -1;
}

/* Returns the attributes that are left over. */
static Bitmapset *
match_attributes(RecordReader *reader, const LakeFile *file, const ParquetField *field,
				 Bitmapset *attributes, NameMatch wanted, bool is_archived)
{
	for (int i = -1; (i = bms_next_member(attributes, i)) >= 0;)
	{
		Form_pg_attribute attribute = TupleDescAttr(reader->descriptor, i);
		int child = find_field(reader, file, field, NameStr(attribute->attname), wanted);

		if (child < 0)
			continue;
		reader->children[child].attribute = i;
		prepare(&reader->children[child], file, &field->children[child],
				(SqlType){attribute->atttypid, attribute->atttypmod, .is_archived = is_archived});
		attributes = bms_del_member(attributes, i);
	}
	return attributes;
}

/* NULL stands in for an attribute that was added, but would hide one that was renamed. */
static void
allow_missing(const RecordReader *reader, const LakeFile *file, const ParquetField *field,
			  Form_pg_attribute attribute)
{
	const LakeNestedField *evolved = lake_nested_field(file, field);
	bool is_doubtful = false;

	for (int i = 0; i < field->child_count; i++)
		is_doubtful |= !OidIsValid(reader->children[i].type) &&
					   current_name(file, &field->children[i]) != NULL;
	for (int i = 0; evolved != NULL && i < evolved->added_count; i++)
		is_doubtful |= strcmp(evolved->added_json[i], "null") != 0;
	if (is_doubtful || getBaseType(attribute->atttypid) != attribute->atttypid)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the file's struct has no field for attribute \"%s\" of type %s",
							   NameStr(attribute->attname), format_type_be(reader->type)),
						errhint("Attributes are matched by name.")));
}

static void
prepare_composite(RecordReader *reader, const LakeFile *file, const ParquetField *field,
				  SqlType base)
{
	Bitmapset *missing = NULL;

	reader->descriptor = lookup_rowtype_tupdesc_copy(base.oid, -1);
	reader->values = palloc0(reader->descriptor->natts * sizeof(Datum));
	reader->is_null = palloc(reader->descriptor->natts * sizeof(bool));
	memset(reader->is_null, true, reader->descriptor->natts * sizeof(bool));
	for (int i = 0; i < reader->descriptor->natts; i++)
		if (!TupleDescAttr(reader->descriptor, i)->attisdropped)
			missing = bms_add_member(missing, i);
	missing = match_attributes(reader, file, field, missing, NAME_MATCHES, base.is_archived);
	missing = match_attributes(reader, file, field, missing, NAME_MATCHES_IGNORING_CASE,
							   base.is_archived);
	for (int i = -1; (i = bms_next_member(missing, i)) >= 0;)
		allow_missing(reader, file, field, TupleDescAttr(reader->descriptor, i));
}

static void
prepare(RecordReader *reader, const LakeFile *file, const ParquetField *field, SqlType declared)
{
	SqlType built = base_of(declared);
	SqlType element = built;

	element.oid = get_element_type(built.oid);
	reader->type = declared.oid;
	if (field->shape == PARQUET_PRIMITIVE)
	{
		ParquetColumn column = lake_file_leaf(file, field->first_column, NULL);

		if (column.logical != LOGICAL_NULL)
		{
			reader->converter = converter_create(&column, declared);
			return;
		}
	}
	else if (field->shape == PARQUET_STRUCT && get_typtype(built.oid) == TYPTYPE_COMPOSITE)
		prepare_composite(reader, file, field, built);
	else if (field->shape == PARQUET_LIST && get_array_type(element.oid) == built.oid)
		prepare(&reader->children[0], file, &field->children[0], element);
	else
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("cannot read a %s as type %s",
							   field->shape == PARQUET_LIST	  ? "list" :
							   field->shape == PARQUET_STRUCT ? "struct" :
																"map",
							   format_type_be(declared.oid)),
						errhint("Declare the whole column as jsonb.")));
	reader->cast = require_cast(built, declared);
}

static void
add_children(RecordReader *reader, const ParquetField *field)
{
	reader->children = palloc0(field->child_count * sizeof(RecordReader));
	for (int i = 0; i < field->child_count; i++)
	{
		reader->children[i].parent = reader;
		add_children(&reader->children[i], &field->children[i]);
	}
}

static bool
is_needed(const LakeFile *file, const ParquetField *field, SqlType declared)
{
	Oid base = base_of(declared).oid;
	Oid element = get_element_type(base);

	if (field->shape == PARQUET_STRUCT)
		return get_typtype(base) == TYPTYPE_COMPOSITE;
	if (field->shape != PARQUET_LIST || !OidIsValid(element) || declared.is_inferred)
		return false;
	if (field->children[0].shape != PARQUET_PRIMITIVE)
		return true;

	ParquetColumn leaf = lake_file_leaf(file, field->first_column, NULL);

	return stored_type_of(&leaf, element).type.oid == TEXTOID && !type_is_text(element);
}

RecordReader *
record_reader_create(const LakeFile *file, const ParquetField *field, SqlType declared)
{
	if (!is_needed(file, field, declared))
		return NULL;

	RecordReader *reader = palloc0(sizeof(RecordReader));

	add_children(reader, field);
	prepare(reader, file, field, declared);
	return reader;
}

static RecordReader *
reader_for(const Walk *walk, const ParquetField *field, const ParquetField *parent)
{
	return parent != NULL ? &walk->container->children[field - parent->children] : walk->root;
}

static void
deliver(Walk *walk, const RecordReader *reader, Datum value, bool is_null)
{
	const RecordReader *parent = reader->parent;

	if (reader->cast != NULL)
		value = cast_apply(reader->cast, value, &is_null);
	if (parent == NULL)
	{
		walk->value = value;
		walk->is_null = is_null;
	}
	else if (parent->descriptor != NULL)
	{
		parent->values[reader->attribute] = value;
		parent->is_null[reader->attribute] = is_null;
	}
	else
		accumArrayResult(parent->array, value, is_null, reader->type, CurrentMemoryContext);
}

static void
begin_container(void *context, const ParquetField *field, const ParquetField *parent)
{
	Walk *walk = context;
	RecordReader *reader = walk->container = reader_for(walk, field, parent);

	if (OidIsValid(reader->type) && reader->descriptor == NULL)
		reader->array = initArrayResult(reader->children[0].type, CurrentMemoryContext, false);
}

static void
end_container(void *context, const ParquetField *field, const ParquetField *parent)
{
	Walk *walk = context;
	const RecordReader *reader = walk->container;

	walk->container = reader->parent;
	if (reader->descriptor != NULL)
		deliver(
			walk, reader,
			HeapTupleGetDatum(heap_form_tuple(reader->descriptor, reader->values, reader->is_null)),
			false);
	else if (OidIsValid(reader->type))
		deliver(walk, reader, makeArrayResult(reader->array, CurrentMemoryContext), false);
}

static void
add_value(void *context, const ParquetField *field, const ParquetField *parent, const void *value)
{
	const RecordReader *reader = reader_for(context, field, parent);
	bool is_null = true;
	Datum datum = 0;

	CHECK_FOR_INTERRUPTS();
	if (reader->converter != NULL)
		datum = converter_datum(reader->converter, value, &is_null);
	if (OidIsValid(reader->type))
		deliver(context, reader, datum, is_null);
}

Datum
record_reader_datum(RecordReader *reader, const LakeFile *file, const ParquetField *field,
					const Vector *const *vectors, uint32 *cursors, size_t row, bool *is_null)
{
	Walk walk = {reader};
	ParquetVisitor visitor = {begin_container, end_container, add_value, &walk};
	Fault fault;

	if (!parquet_assemble(file->footer, field, vectors, cursors, row, &visitor, &fault))
		raise_fault(&fault, file->handle.name);
	*is_null = walk.is_null;
	return walk.value;
}
