/* Matches text in the database's encoding against a pattern of LIKE, byte for byte. */
#ifndef SIEVE_EXPR_KERNELS_PATTERN_H
#define SIEVE_EXPR_KERNELS_PATTERN_H

#include "postgres.h"

#include "core/bytes.h"

typedef struct Pattern Pattern;

/* NULL if it has to be left to PostgreSQL's LIKE. A prefix has no wildcards, and never is. */
extern Pattern *pattern_compile(Bytes source, bool is_prefix);
extern bool pattern_matches(const Pattern *pattern, Bytes string);
/* Sets a bit for each string that matches, and clears the rest of the last word. */
extern void pattern_match_all(const Pattern *pattern, const Bytes *strings, int count,
							  uint64 *matches);

#endif
