#include <math.h>

#include "filter_keys.h"
#include "memory_ledger.h"
#include "parquet/assemble.h"
#include "parquet/trust.h"
#include "parquet_sample.h"

/*
 * Schemas are written as words, depth first: "!", "?" or "*" for required, optional or repeated,
 * a name, and for a group its number of children and perhaps L for LIST or M for MAP.
 */
static void
put_element(Output *footer, const char *word)
{
	size_t name_length = strcspn(word + 1, "0123456789 ");
	char *after;
	long children = strtol(word + 1 + name_length, &after, 10);

	begin_struct(footer, 0);
	if (after == word + 1 + name_length)
		put_i32(footer, 1, PARQUET_INT32);
	put_i32(footer, 3, word[0] == '*' ? 2 : word[0] == '?');
	put_binary(footer, 4, word + 1, name_length);
	put_i32(footer, 5, children);
	if (*after == 'L' || *after == 'M')
		put_i32(footer, 6, *after == 'L' ? 3 : 1);
	end_struct(footer);
}

static Output
end_file(Output file, int extra_field)
{
	put_list(&file, 4, THRIFT_STRUCT, 0);
	if (extra_field != 0)
		put_union(&file, extra_field, 1);
	end_struct(&file);
	put_trailer(&file, MAGIC_BYTES);
	return file;
}

static Output
file_of_schema(const char *words, int extra_field)
{
	Output file = {0};
	size_t count = 1;

	for (const char *space = words; (space = strchr(space + 1, ' ')) != NULL;)
		count++;
	put_raw(&file, "PAR1", MAGIC_BYTES);
	begin_struct(&file, 0);
	put_list(&file, 2, THRIFT_STRUCT, count);
	for (const char *word = words; count-- > 0; word += strcspn(word, " ") + 1)
		put_element(&file, word);
	return end_file(file, extra_field);
}

static ParquetMetadata *
parse(Output file, Fault *fault)
{
	ParquetMetadata *metadata =
		parquet_metadata_parse(file.data, file.size, file.size, &counting_allocator, fault);

	free(file.data);
	CHECK_EQ(allocations.bytes, metadata != NULL ? metadata->memory_size : 0);
	return metadata;
}

static void
expect_refusal(Output file, FaultKind kind, const char *words)
{
	Fault fault = {0};

	CHECK(parse(file, &fault) == NULL);
	CHECK_EQ(fault.kind, kind);
	CHECK(strstr(fault.message, words) != NULL);
}

static void
describe(const ParquetField *field, Output *text)
{
	static const char *const brackets[] = {"", "()", "[]", "{}"};

	if (field->shape == PARQUET_PRIMITIVE)
		put_raw(text, field->name, strlen(field->name));
	for (int i = 0; i < field->child_count; i++)
	{
		put_byte(text, i == 0 ? brackets[field->shape][0] : ',');
		describe(&field->children[i], text);
	}
	if (field->child_count > 0)
		put_byte(text, brackets[field->shape][1]);
	if (field->is_nullable)
		put_byte(text, '?');
}

static void
expect_text(Output *text, const char *expected)
{
	put_byte(text, 0);
	if (strcmp((char *) text->data, expected) != 0)
		check_failed(__FILE__, __LINE__, "%s is not %s", (char *) text->data, expected);
	free(text->data);
}

static void
lists_and_maps_follow_the_old_rules_too(void)
{
	static const char *const cases[][2] = {
		{"!r1 ?a1L *list1 ?e", "([e?]?)"},
		{"!r1 !a1L *e", "([e])"},
		{"!r1 ?a1L *pair2 !x ?y", "([(x,y?)]?)"},
		{"!r1 ?a1L *array1 !x", "([(x)]?)"},
		{"!r1 ?a1L *a_tuple1 !x", "([(x)]?)"},
		{"!r1 ?a1L *b_tuple1 !x", "([x]?)"},
		{"!r1 ?a1L *array1L *x", "([[x]]?)"},
		{"!r1 ?a1L *bag1 *x", "([([x])]?)"},
		{"!r2 *x *g2 ?y !z", "([x],[(y?,z)])"},
		{"!r1 ?m1M *pairs2M !k ?v", "({k,v?}?)"},
		{"!r1 ?m1M *pairs1 !k", "([k]?)"},
		{"!r1 ?a2L !x !y", "((x,y)?)"},
		{"!r2 ?empty0 !x", "(x)"},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		Fault fault;
		ParquetMetadata *metadata = parse(file_of_schema(cases[i][0], 0), &fault);
		Output text = {0};

		CHECK(metadata != NULL);
		describe(&metadata->root, &text);
		expect_text(&text, cases[i][1]);
		parquet_metadata_free(metadata);
	}
}

static Output
file_of_annotated_column(ParquetPhysical physical, int converted_type)
{
	Output file = {0};

	put_raw(&file, "PAR1", MAGIC_BYTES);
	begin_struct(&file, 0);
	put_list(&file, 2, THRIFT_STRUCT, 2);
	put_element(&file, "!r1");
	begin_struct(&file, 0);
	put_i32(&file, 1, physical);
	put_binary(&file, 4, "x", 1);
	put_i32(&file, 6, converted_type);
	end_struct(&file);
	return end_file(file, 0);
}

static void
an_annotation_that_does_not_suit_gives_way(void)
{
	enum
	{
		UTF8 = 0,
		DECIMAL = 5,
		UINT_8 = 11
	};
	Fault fault;
	ParquetMetadata *metadata = parse(file_of_annotated_column(PARQUET_INT32, UTF8), &fault);

	CHECK(metadata->columns->logical == LOGICAL_OTHER &&
		  metadata->columns->bounds_distrust != NULL);
	parquet_metadata_free(metadata);
	metadata = parse(file_of_annotated_column(PARQUET_INT64, UINT_8), &fault);
	CHECK(metadata->columns->is_unsigned && metadata->columns->bit_width == 64);
	parquet_metadata_free(metadata);
	expect_refusal(file_of_annotated_column(PARQUET_INT32, DECIMAL), FAULT_CORRUPT,
				   "DECIMAL(0, 0)");
}

static void
print_begin(void *text, const ParquetField *field, const ParquetField *parent)
{
	put_byte(text, '(');
}

static void
print_end(void *text, const ParquetField *field, const ParquetField *parent)
{
	put_byte(text, ')');
}

static void
print_value(void *text, const ParquetField *field, const ParquetField *parent, const void *value)
{
	put_byte(text, value != NULL ? '0' + *(const int32_t *) value : '-');
}

static void
values_are_assembled_unless_their_leaves_disagree(void)
{
	static const int32_t values[] = {1, 2, 3, 4, 5};
	static const uint32_t starts[] = {0, 1, 2, 5};
	static const uint8_t repetitions[] = {0, 0, 0, 1, 1};
	static const uint8_t first_levels[] = {0, 1, 3, 2, 3};
	uint8_t second_levels[] = {0, 1, 4, 2, 3};
	Vector x = {.values = values, .row_starts = starts, first_levels, repetitions};
	Vector y = {.values = values, .row_starts = starts, second_levels, repetitions};
	const Vector *vectors[] = {&x, &y};
	Output text = {0};
	ParquetVisitor visitor = {print_begin, print_end, print_value, &text};
	Fault fault;
	ParquetMetadata *metadata = parse(file_of_schema("!r1 ?a1L *list1 ?e2 !x ?y", 0), &fault);
	const ParquetField *list = metadata->root.children;
	uint32_t cursors[2];

	for (size_t row = 0; row < 3; row++)
		CHECK(parquet_assemble(metadata, list, vectors, cursors, row, &visitor, &fault));
	put_byte(&text, 0);
	second_levels[3] = 4;
	CHECK(!parquet_assemble(metadata, list, vectors, cursors, 2, &visitor, &fault));
	CHECK_EQ(fault.kind, FAULT_CORRUPT);
	expect_text(&text, "-()((33)-(5-))");
	parquet_metadata_free(metadata);
}

static Output
repeated_schema(const char *root, const char *word, int count)
{
	Output words = {0};
	Output file;

	put_raw(&words, root, strlen(root));
	for (int i = 0; i < count; i++)
		put_raw(&words, word, strlen(word));
	put_raw(&words, " !x", sizeof(" !x"));
	file = file_of_schema((char *) words.data, 0);
	free(words.data);
	return file;
}

static void
limits_are_exact(void)
{
	uint8_t tail[] = {1, 0, 0, PARQUET_MAX_FOOTER_BYTES >> 24, 'P', 'A', 'R', '1'};
	ParquetMetadata *metadata;
	size_t needed;
	Fault fault;

	metadata = parse(repeated_schema("!r1", " *g1", PARQUET_MAX_NESTING - 1), &fault);
	CHECK_EQ(metadata->columns[0].max_repetition, PARQUET_MAX_NESTING - 1);
	parquet_metadata_free(metadata);
	expect_refusal(repeated_schema("!r1", " *g1", PARQUET_MAX_NESTING), FAULT_LIMIT, "nested");
	expect_refusal(repeated_schema("!r100001", " !x", PARQUET_MAX_COLUMNS), FAULT_LIMIT, "columns");

	CHECK(!parquet_tail_needed(tail, sizeof(tail), UINT64_C(1) << 40, &needed, &fault));
	CHECK_EQ(fault.kind, FAULT_LIMIT);
	tail[0] = 0;
	CHECK(parquet_tail_needed(tail, sizeof(tail), UINT64_C(1) << 40, &needed, &fault));
	CHECK_EQ(needed, PARQUET_MAX_FOOTER_BYTES + sizeof(tail));
}

static Output
file_of_text(const char *text, size_t size)
{
	Output file = {0};

	put_raw(&file, text, size);
	return file;
}

static void
other_files_are_refused_with_the_reason(void)
{
	expect_refusal(file_of_text("", 0), FAULT_CORRUPT, "not a Parquet file");
	expect_refusal(file_of_text("id,name\n1,one\n", 14), FAULT_CORRUPT, "not a Parquet file");
	expect_refusal(file_of_text("PAR1\1\0\0\0PAR1", 12), FAULT_CORRUPT, "more than the file holds");
	expect_refusal(file_of_text("PAR1\0\0\0\0PAR1", 12), FAULT_CORRUPT, "malformed");
	expect_refusal(file_of_text("PARE\0\0\0\0PARE", 12), FAULT_UNSUPPORTED, "encrypted");
	expect_refusal(file_of_schema("!r1 !x", 8), FAULT_UNSUPPORTED, "encrypted");
	expect_refusal(file_of_schema("!r2 !x", 0), FAULT_CORRUPT, "ends inside a group");
	expect_refusal(file_of_schema("!r1 !x !y", 0), FAULT_CORRUPT, "outside its root");
}

static void
a_footer_cut_short_is_refused(void)
{
	Sample sample = random_sample(50);
	size_t footer_size;

	sample_write(&sample);
	footer_size = load32(sample.file.data + sample.file.size - 8);
	for (size_t cut = 1; cut <= footer_size; cut++)
	{
		Output file = file_of_text((char *) sample.file.data, sample.file.size - 8 - cut);

		put_trailer(&file, sample.file.size - 8 - footer_size);
		expect_refusal(file, FAULT_CORRUPT, "malformed");
	}
	sample_free(&sample);
}

static const ParquetColumn int32 = {.physical = PARQUET_INT32, .width = 4};
static const ParquetColumn uint64 = {.physical = PARQUET_INT64,
									 .width = 8,
									 .logical = LOGICAL_INTEGER,
									 .bit_width = 64,
									 .is_unsigned = true};
static const ParquetColumn real = {.physical = PARQUET_DOUBLE, .width = 8};
static const ParquetColumn half = {
	.physical = PARQUET_FIXED_BYTES, .width = 2, .logical = LOGICAL_FLOAT16};
static const ParquetColumn text = {.physical = PARQUET_BYTE_ARRAY, .logical = LOGICAL_STRING};
static const ParquetColumn decimal = {.physical = PARQUET_BYTE_ARRAY, .logical = LOGICAL_DECIMAL};
static const ParquetColumn millis = {.physical = PARQUET_INT64,
									 .width = 8,
									 .logical = LOGICAL_TIMESTAMP,
									 .unit = PARQUET_MILLISECONDS};
static const ParquetColumn micros = {.physical = PARQUET_INT64,
									 .width = 8,
									 .logical = LOGICAL_TIMESTAMP,
									 .unit = PARQUET_MICROSECONDS};
static const ParquetColumn int96 = {.physical = PARQUET_INT96, .width = 12};

static void
bounds_are_trusted_by_writer_type_and_order(void)
{
	static const struct
	{
		const char *writer;
		const ParquetColumn *column;
		int order;
		bool trusts_new, trusts_old;
	} cases[] = {
		{"", &int32, ORDER_UNSTATED, true, true},
		{"", &int32, ORDER_IEEE_TOTAL, false, false},
		{"", &real, ORDER_IEEE_TOTAL, true, true},
		{"", &real, 9, false, false},
		{"", &text, ORDER_UNSTATED, false, false},
		{"", &text, ORDER_BY_TYPE, true, false},
		{"", &uint64, ORDER_BY_TYPE, true, false},
		{"", &int96, ORDER_BY_TYPE, false, false},
		{"DuckDB version v1.1.3 (build 1)", &text, ORDER_UNSTATED, true, false},
		{"Polars", &int32, ORDER_BY_TYPE, true, true},
		{"Polars", &real, ORDER_BY_TYPE, false, false},
		{"Polars", &uint64, ORDER_BY_TYPE, false, false},
		{"Polars", &decimal, ORDER_BY_TYPE, false, false},
		{"parquet-mr version 1.8.2 (build 1)", &decimal, ORDER_BY_TYPE, false, false},
		{"parquet-mr version 1.12.0-SNAPSHOT", &decimal, ORDER_BY_TYPE, true, false},
		{"parquet-mr version 1.9.0", &real, ORDER_BY_TYPE, false, false},
		{"parquet-mr version 1.10.0", &real, ORDER_BY_TYPE, true, true},
		{"parquet-rs version 49.0.0", &decimal, ORDER_BY_TYPE, false, false},
		{"parquet-rs version 49.0.0", &half, ORDER_BY_TYPE, false, false},
		{"parquet-rs version 50.0.0", &half, ORDER_BY_TYPE, true, false},
		{"ClickHouse version 25.7.1 (build 1)", &decimal, ORDER_BY_TYPE, false, false},
		{"ClickHouse version 25.7.1 (build 1)", &int32, ORDER_BY_TYPE, true, true},
		{"github.com/segmentio/parquet-go", &text, ORDER_BY_TYPE, false, false},
		{"parquet-cpp version 1.5.1", &decimal, ORDER_BY_TYPE, false, false},
		{"parquet-cpp-arrow version 25.0.0", &decimal, ORDER_BY_TYPE, true, false},
		{"Parquet.Net version 5.2.0 (build 1)", &millis, ORDER_UNSTATED, true, true},
		{"Parquet.Net version 5.2.0 (build 1)", &micros, ORDER_UNSTATED, false, false},
		{"parquet-go version latest", &real, ORDER_UNSTATED, false, false},
		{"parquet-go version 18.0.0", &uint64, ORDER_BY_TYPE, false, false},
		{"parquet-go version 18.6.0", &uint64, ORDER_BY_TYPE, true, false},
		{"parquet-go version 18.6.0", &text, ORDER_BY_TYPE, false, false},
		{"parquet-go version 18.7.0", &text, ORDER_BY_TYPE, true, false},
		{"github.com/parquet-go/parquet-go version 0.27.0(build )", &real, ORDER_BY_TYPE, false,
		 false},
		{"github.com/parquet-go/parquet-go version 0.28.0(build )", &real, ORDER_BY_TYPE, true,
		 true},
		{"impala version 2.11.0 (build 1)", &real, ORDER_BY_TYPE, false, false},
		{"parquet-mr-trino version 483 (build n/a)", &text, ORDER_BY_TYPE, true, false},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		ParquetColumn column = *cases[i].column;

		trust_column(writer_traits(cases[i].writer), cases[i].order, &column);
		CHECK_EQ(column.bounds_distrust == NULL, cases[i].trusts_new);
		CHECK_EQ(column.trusts_old_bounds, cases[i].trusts_old);
	}
}

static void
counts_of_nulls_and_rows_are_trusted_by_writer(void)
{
	static const struct
	{
		const char *writer;
		bool trusts_null_counts, keeps_index_of_list;
	} cases[] = {
		{"", true, true},
		{"Polars", false, true},
		{"parquet-mr version 1.8.1", false, true},
		{"parquet-mr version 1.10.0", true, true},
		{"parquet-go version latest", false, false},
		{"parquet-go version 18.0.0", true, true},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		WriterTraits traits = writer_traits(cases[i].writer);
		ParquetColumn column = {.physical = PARQUET_INT32, .width = 4, .max_repetition = 1};
		ParquetChunk chunk = {.offset_index = {4, 10}};

		trust_column(traits, ORDER_BY_TYPE, &column);
		distrust_chunk(traits, &column, &chunk);
		CHECK_EQ(column.trusts_null_counts, cases[i].trusts_null_counts);
		CHECK_EQ(chunk.offset_index.length > 0, cases[i].keeps_index_of_list);
	}
}

static void
statistics_of_categories_are_trusted_by_writer(void)
{
	static const struct
	{
		const char *writer;
		const ParquetColumn *column;
		bool is_never_category, keeps_bounds, keeps_null_count;
	} cases[] = {
		{"fastparquet-python version 2025.12.0", &int32, false, false, true},
		{"DuckDB", &text, false, true, true},
		{"parquet-cpp version 1.5.1-SNAPSHOT", &text, false, false, false},
		{"parquet-cpp-arrow version 10.0.1", &text, false, false, false},
		{"parquet-cpp-arrow version 10.0.1", &text, true, true, true},
		{"parquet-cpp-arrow version 10.0.1", &int32, false, true, true},
		{"parquet-cpp-arrow version 11.0.0", &text, false, true, true},
	};

	for (size_t i = 0; i < LENGTH_OF(cases); i++)
	{
		ParquetColumn column = *cases[i].column;
		ParquetChunk chunk = {.encodings = DICTIONARY_ENCODINGS,
							  .statistics = {bytes_of("abcd"), bytes_of("abcd"), 0}};

		column.is_never_category = cases[i].is_never_category;
		distrust_chunk(writer_traits(cases[i].writer), &column, &chunk);
		CHECK_EQ(chunk.statistics.min.data != NULL, cases[i].keeps_bounds);
		CHECK_EQ(chunk.statistics.null_count == 0, cases[i].keeps_null_count);
	}
}

static bool
are_kept(const ParquetColumn *column, const void *min, uint32_t min_size, const void *max,
		 uint32_t max_size)
{
	ParquetStatistics statistics = {{min, min_size}, {max, max_size}, 0};

	discard_implausible_bounds(column, &statistics);
	return statistics.min.data != NULL;
}

static void
impossible_bounds_are_discarded(void)
{
	CHECK(are_kept(&int32, &(int32_t){-1}, 4, &(int32_t){1}, 4));
	CHECK(!are_kept(&int32, &(int32_t){1}, 4, &(int32_t){-1}, 4));
	CHECK(!are_kept(&int32, &(int32_t){1}, 4, &(int64_t){2}, 8));
	CHECK(are_kept(&uint64, &(int64_t){1}, 8, &(int64_t){-1}, 8));
	CHECK(are_kept(&real, &(double){0.0}, 8, &(double){-0.0}, 8));
	CHECK(!are_kept(&real, &(double){1}, 8, &(double){NAN}, 8));
	CHECK(are_kept(&half, "\x00\xC0", 2, "\x00\xBC", 2));
	CHECK(!are_kept(&half, "\x00\x3C", 2, "\x00\x7E", 2));
	CHECK(are_kept(&text, "z", 1, "\xC3", 1));
	CHECK(are_kept(&text, "z", 1, NULL, 0));
	CHECK(!are_kept(&text, "a", 1, "", 0));
	CHECK(are_kept(&decimal, "\xFE\x00", 2, "\xFF", 1));
	CHECK(!are_kept(&decimal, "\x01", 1, "\xFF", 1));
}

int
main(void)
{
	RUN(lists_and_maps_follow_the_old_rules_too);
	RUN(an_annotation_that_does_not_suit_gives_way);
	RUN(values_are_assembled_unless_their_leaves_disagree);
	RUN(limits_are_exact);
	RUN(other_files_are_refused_with_the_reason);
	RUN(a_footer_cut_short_is_refused);
	RUN(bounds_are_trusted_by_writer_type_and_order);
	RUN(counts_of_nulls_and_rows_are_trusted_by_writer);
	RUN(statistics_of_categories_are_trusted_by_writer);
	RUN(impossible_bounds_are_discarded);
	return 0;
}
