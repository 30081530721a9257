/*
 * An archive's text was written under fixed settings, and must mean the same in every session.
 * Dates, intervals and numbers do as they are. Money, XML and arrays depend on settings.
 */
#ifndef SIEVE_TYPES_ARCHIVED_TEXT_H
#define SIEVE_TYPES_ARCHIVED_TEXT_H

#include "postgres.h"

#include "fmgr.h"

/* Is it money, or made of it at any depth? */
extern bool type_holds_money(Oid type);
/* As InputFunctionCall(). */
extern Datum archived_text_input(FmgrInfo *input, char *text, Oid parameter, int32 typmod,
								 bool holds_money);

#endif
