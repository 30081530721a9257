/*
 * Tests a scan's clauses on vectors, in their order. Each reads its columns only for the rows that
 * have passed those before it.
 */
#ifndef SIEVE_EXPR_VECTOR_QUAL_H
#define SIEVE_EXPR_VECTOR_QUAL_H

#include "expr/expression.h"
#include "runtime/scan_filters.h"

typedef struct VectorQual VectorQual;

/* The rows that are left of a scan's batch. */
typedef struct QualRows
{
	/* As BatchSource.read(). If tentative, it must raise no error on a value, but may refuse. */
	bool (*read)(void *scan, AttrNumber column, bool is_tentative, Vector *vector);
	/* Keeps those at some ascending positions. */
	void (*keep)(void *scan, const uint32 *positions, int count);
	void *scan;
} QualRows;

/* Call at executor start. Removed rows are counted in the node and in its filters. */
extern VectorQual *vector_qual_create(ScanState *node, List *clauses, QualRows rows,
									  ScanFilters *filters);
extern void vector_qual_rescan(VectorQual *qual);
/* Call after the scan's last row. */
extern void vector_qual_finish(VectorQual *qual);

/*
 * Drops rows that fail. Returns false if the rest must still be tested against all the clauses.
 *
 * A consumer of tuples may stop before a row on which a clause would raise an error. So unless all
 * rows are wanted, evaluation is tentative: see Evaluator.
 */
extern bool vector_qual_apply(VectorQual *qual, int count, bool wants_all_rows);

#endif
