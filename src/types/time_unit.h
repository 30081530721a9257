/* The units that extract and date_trunc take, in any of their spellings, and finer ones. */
#ifndef SIEVE_TYPES_TIME_UNIT_H
#define SIEVE_TYPES_TIME_UNIT_H

#include "postgres.h"

#define NO_TIME_UNIT (-1)

/* One of PostgreSQL's DTK_ codes. Only extract knows fields such as "dow" and "epoch". */
extern int time_unit(const char *name, size_t length, bool is_field);
/* For the text of a time or timestamp. PostgreSQL would round nanoseconds, which we floor. */
extern void drop_nanoseconds(char *text);

#endif
