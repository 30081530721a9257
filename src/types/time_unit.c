#include "types/time_unit.h"

#include "parser/scansup.h"
#include "utils/datetime.h"

int
time_unit(const char *name, size_t length, bool is_field)
{
	char *lower = downcase_truncate_identifier(name, (int) length, false);
	int unit;
	int kind = DecodeUnits(0, lower, &unit);

	if (kind == UNKNOWN_FIELD && is_field)
		kind = DecodeSpecial(0, lower, &unit);
	pfree(lower);
	return kind == UNITS || (is_field && kind == RESERV && unit == DTK_EPOCH) ? unit : NO_TIME_UNIT;
}

void
drop_nanoseconds(char *text)
{
	char *point = strchr(text, '.');
	size_t digits = point != NULL ? strspn(point + 1, "0123456789") : 0;

	if (digits > MAX_TIMESTAMP_PRECISION)
		memmove(point + 1 + MAX_TIMESTAMP_PRECISION, point + 1 + digits, strlen(point + digits));
}
