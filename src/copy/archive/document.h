/* Reads the saved definition. A user can edit it, so a part of the wrong kind is an error. */
#ifndef SIEVE_COPY_ARCHIVE_DOCUMENT_H
#define SIEVE_COPY_ARCHIVE_DOCUMENT_H

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

extern JsonbContainer *document_parse(const char *text);
__attribute__((noreturn)) extern void document_raise_invalid(const char *key);

/* A member that is absent gives NULL, false or NIL. */
extern char *document_text(JsonbContainer *object, const char *key);
extern bool document_flag(JsonbContainer *object, const char *key);
/* An array of objects, as JsonbContainers. */
extern List *document_objects(JsonbContainer *object, const char *key);
/* An array of "name=value", as DefElems in a namespace, which may be NULL. */
extern List *document_settings(JsonbContainer *object, const char *key, const char *namespace);

#endif
