/* The statement COPY ... TO (FORMAT parquet). */
#ifndef SIEVE_COPY_COPY_TO_H
#define SIEVE_COPY_COPY_TO_H

#include "postgres.h"

#include "parser/parse_node.h"

/* Location and length are the statement's in the source text. Returns the rows written. */
extern uint64 copy_to(ParseState *parse, const CopyStmt *copy, int location, int length);

#endif
