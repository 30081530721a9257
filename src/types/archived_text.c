#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/xml.h"

#include "pg/settings.h"
#include "types/archived_text.h"

bool
type_holds_money(Oid type)
{
	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return type_holds_money(get_element_type(type));
	if (type_is_multirange(type))
		return type_holds_money(get_multirange_range(type));
	if (type_is_range(type))
		return type_holds_money(get_range_subtype(type));
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return type == MONEYOID;

	TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < descriptor->natts; i++)
		if (!TupleDescAttr(descriptor, i)->attisdropped &&
			type_holds_money(TupleDescAttr(descriptor, i)->atttypid))
			return true;
	return false;
}

/* The C locale writes -$1,234.56. Changing the locale for each value would be slow. */
static bool
parse_money(const char *text, Datum *value)
{
	size_t length = strlen(text);
	char digits[32];
	size_t count = 0;

	if (length < 5 || length >= sizeof(digits) || text[text[0] == '-'] != '$' ||
		text[length - 3] != '.')
		return false;
	for (; *text != '\0'; text++)
		if (strchr("$,.", *text) == NULL)
			digits[count++] = *text;
	digits[count] = '\0';
	*value = Int64GetDatum(pg_strtoint64(digits));
	return true;
}

Datum
archived_text_input(FmgrInfo *input, char *text, Oid parameter, int32 typmod, bool holds_money)
{
	Datum value;

	if (text != NULL && input->fn_oid == F_CASH_IN && parse_money(text, &value))
		return value;
	if (!holds_money && Array_nulls && xmloption == XMLOPTION_CONTENT)
		return InputFunctionCall(input, text, parameter, typmod);

	int level = NewGUCNestLevel();

	if (holds_money)
		set_for_now("lc_monetary", "C");
	set_for_now("array_nulls", "on");
	set_for_now("xmloption", "content");
	value = InputFunctionCall(input, text, parameter, typmod);
	AtEOXact_GUC(true, level);
	return value;
}
