#include "parquet/write/elements.h"

#define LIST_GROUP_NAME "list"
#define NO_ANNOTATION (-1)

enum
{
	FIELD_OPTIONAL = 1,
	FIELD_REPEATED = 2,
};

/* A type's number in the ConvertedType enum, for older readers, and in the LogicalType union. */
typedef struct Annotation
{
	int converted;
	int member;
} Annotation;

static const Annotation list_annotation = {3, 3};
static const Annotation annotations[] = {
	[LOGICAL_STRING] = {0, 1},	   [LOGICAL_JSON] = {19, 12}, [LOGICAL_UUID] = {NO_ANNOTATION, 14},
	[LOGICAL_INTEGER] = {16, 10}, /* of 16 bits; wider ones need no annotation */
	[LOGICAL_DECIMAL] = {5, 5},	   [LOGICAL_DATE] = {6, 6},	  [LOGICAL_TIME] = {8, 7},
	[LOGICAL_TIMESTAMP] = {10, 8},
};

static void
write_annotation(Compact *element, const ParquetColumn *column)
{
	Annotation annotation = annotations[column->logical];

	if (annotation.converted != NO_ANNOTATION)
		compact_i32(element, 6, annotation.converted);
	if (column->logical == LOGICAL_DECIMAL)
	{
		compact_i32(element, 7, column->scale);
		compact_i32(element, 8, column->precision);
	}

	Compact logical = compact_struct(element, 10);
	Compact member = compact_struct(&logical, annotation.member);

	if (column->logical == LOGICAL_DECIMAL)
	{
		compact_i32(&member, 1, column->scale);
		compact_i32(&member, 2, column->precision);
	}
	else if (column->logical == LOGICAL_INTEGER)
	{
		compact_i8(&member, 1, (int8_t) column->bit_width);
		compact_bool(&member, 2, true);
	}
	else if (column->logical == LOGICAL_TIME || column->logical == LOGICAL_TIMESTAMP)
	{
		compact_bool(&member, 1, column->is_utc);
		compact_choice(&member, 2, 2); /* microseconds */
	}
	compact_end(&member);
	compact_end(&logical);
}

static void
write_leaf(Output *output, const char *name, const ParquetColumn *column)
{
	Compact element = {output};

	compact_i32(&element, 1, column->physical);
	if (column->physical == PARQUET_FIXED_BYTES)
		compact_i32(&element, 2, column->width);
	compact_i32(&element, 3, FIELD_OPTIONAL);
	compact_binary(&element, 4, bytes_of(name));
	if (column->logical != LOGICAL_NONE)
		write_annotation(&element, column);
	compact_end(&element);
}

static void
write_group(Output *output, const char *name, int repetition, int child_count, bool is_list)
{
	Compact element = {output};

	compact_i32(&element, 3, repetition);
	compact_binary(&element, 4, bytes_of(name));
	compact_i32(&element, 5, child_count);
	if (is_list)
	{
		compact_i32(&element, 6, list_annotation.converted);
		compact_choice(&element, 10, list_annotation.member);
	}
	compact_end(&element);
}

static void
write_children(Output *output, const FileLayout *layout, const ParquetField *parent)
{
	for (int i = 0; i < parent->child_count; i++)
	{
		const ParquetField *field = &parent->children[i];

		if (field->shape == PARQUET_PRIMITIVE)
			write_leaf(output, field->name, &layout->columns[field->first_column]);
		else
			write_group(output, field->name, FIELD_OPTIONAL, field->child_count,
						field->shape == PARQUET_LIST);
		if (field->shape == PARQUET_LIST)
			write_group(output, LIST_GROUP_NAME, FIELD_REPEATED, 1, false);
		write_children(output, layout, field);
	}
}

static size_t
count_elements(const ParquetField *field)
{
	size_t count = field->shape == PARQUET_LIST ? 2 : 1;

	for (int i = 0; i < field->child_count; i++)
		count += count_elements(&field->children[i]);
	return count;
}

void
elements_write_schema(Compact *parent, int id, const FileLayout *layout)
{
	Compact root = {parent->output};

	compact_list(parent, id, THRIFT_STRUCT, count_elements(&layout->root));
	compact_binary(&root, 4, bytes_of("schema"));
	compact_i32(&root, 5, layout->root.child_count);
	compact_end(&root);
	write_children(parent->output, layout, &layout->root);
}

static const ParquetField *
child_with_column(const ParquetField *parent, int column)
{
	const ParquetField *child = parent->children;

	while (column >= child->first_column + child->column_count)
		child++;
	return child;
}

void
elements_write_path(Compact *parent, int id, const FileLayout *layout, int column)
{
	/* Every element on the way is optional or repeated, so each adds a definition level. */
	compact_list(parent, id, THRIFT_BINARY, layout->columns[column].max_definition);
	for (const ParquetField *field = &layout->root; field->shape != PARQUET_PRIMITIVE;)
	{
		field = child_with_column(field, column);
		compact_binary_element(parent->output, bytes_of(field->name));
		if (field->shape == PARQUET_LIST)
			compact_binary_element(parent->output, bytes_of(LIST_GROUP_NAME));
	}
}
