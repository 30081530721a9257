#include "heap/columns.h"

#include "access/tupmacs.h"

#include "base/compat.h"

HeapLayout *
heap_layout_create(TupleDesc descriptor)
{
	HeapLayout *layout =
		palloc0(offsetof(HeapLayout, fields) + descriptor->natts * sizeof(HeapField));
	int offset = 0;

	layout->descriptor = descriptor;
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		HeapField *field = &layout->fields[i];

		field->length = attribute->attlen;
		field->by_value = attribute->attbyval;
		field->alignment = (uint8) att_align_nominal(1, attribute->attalign);

		/* Whether a varlena is padded depends on its header, unless it needs no padding. */
		if (offset >= 0 && field->length < 0 && offset % field->alignment != 0)
			offset = -1;
		field->offset = offset < 0 ? -1 : (int) TYPEALIGN(field->alignment, offset);
		if (field->offset >= 0)
			layout->last_fixed = i;
		offset = field->offset >= 0 && field->length > 0 ? field->offset + field->length : -1;
	}
	return layout;
}

/* Has the tuple a value for each field up to and including this one? */
static pg_attribute_always_inline bool
is_dense_through(HeapTupleHeader tuple, int field)
{
	int last_mask = (2 << (field & 7)) - 1;

	if (unlikely(HeapTupleHeaderGetNatts(tuple) <= field))
		return false;
	if ((tuple->t_infomask & HEAP_HASNULL) == 0)
		return true;
	for (int i = 0; i < field >> 3; i++)
		if (tuple->t_bits[i] != 0xFF)
			return false;
	return (tuple->t_bits[field >> 3] & last_mask) == last_mask;
}

static pg_attribute_always_inline uintptr_t
aligned_offset(const HeapField *field, const char *data, uintptr_t offset)
{
	if (field->length == -1 && VARATT_NOT_PAD_BYTE(data + offset))
		return offset;
	return TYPEALIGN(field->alignment, offset);
}

static pg_attribute_always_inline bool
walk_to_field(const HeapLayout *layout, HeapTupleHeader tuple, int wanted, Datum *value)
{
	const HeapField *fields = layout->fields;
	const char *data = (const char *) tuple + tuple->t_hoff;
	bool has_nulls = (tuple->t_infomask & HEAP_HASNULL) != 0;
	int field = Min(wanted, layout->last_fixed);
	uintptr_t offset;

	if (unlikely(HeapTupleHeaderGetNatts(tuple) <= wanted))
	{
		bool is_null;

		*value = getmissingattr(layout->descriptor, wanted + 1, &is_null);
		return !is_null;
	}
	if (has_nulls && att_isnull(wanted, tuple->t_bits))
		return false;

	if (!is_dense_through(tuple, field))
		field = 0;
	for (offset = fields[field].offset; field < wanted; field++)
		if (!has_nulls || !att_isnull(field, tuple->t_bits))
		{
			offset = aligned_offset(&fields[field], data, offset);
			offset = att_addlength_pointer(offset, fields[field].length, data + offset);
		}
	offset = aligned_offset(&fields[wanted], data, offset);
	*value = fetch_att(data + offset, fields[wanted].by_value, fields[wanted].length);
	return true;
}

/* A width of 0 means that the field has no fixed place, or is not passed by value. */
static pg_attribute_always_inline bool
fetch_all(const HeapLayout *layout, int field, int width, const HeapTupleHeader *tuples, int count,
		  Datum *values, bool *nulls)
{
	int offset = layout->fields[field].offset;
	bool found_null = false;

	for (int i = 0; i < count; i++)
	{
		HeapTupleHeader tuple = tuples[i];

		if (width > 0 && likely(is_dense_through(tuple, field)))
			values[i] = fetch_att((const char *) tuple + tuple->t_hoff + offset, true, width);
		else if (!walk_to_field(layout, tuple, field, &values[i]))
		{
			values[i] = (Datum) 0;
			nulls[i] = found_null = true;
		}
	}
	return found_null;
}

bool
heap_fetch_column(const HeapLayout *layout, AttrNumber column, const HeapTupleHeader *tuples,
				  int count, Datum *values, bool *nulls)
{
	const HeapField *field = &layout->fields[column - 1];
	int width = field->offset >= 0 && field->by_value ? field->length : 0;

	if (width == sizeof(int32))
		return fetch_all(layout, column - 1, sizeof(int32), tuples, count, values, nulls);
	if (width == sizeof(Datum))
		return fetch_all(layout, column - 1, sizeof(Datum), tuples, count, values, nulls);
	return fetch_all(layout, column - 1, 0, tuples, count, values, nulls);
}
