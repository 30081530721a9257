/*
 * A page's repetition or definition levels, as a byte for each entry. A few bytes of runs can stand
 * for millions of levels, so they are written out a stretch at a time.
 */
#ifndef SIEVE_PARQUET_DECODE_LEVEL_STREAM_H
#define SIEVE_PARQUET_DECODE_LEVEL_STREAM_H

#include "codec/hybrid.h"
#include "parquet/decode/workspace.h"

typedef struct LevelStream
{
	const uint8_t *bytes;
	size_t size;
	int32_t encoding;
	uint8_t maximum;
} LevelStream;

/* Starts zeroed, and then stands for levels that are all 0. */
typedef struct Levels
{
	LevelStream stream;
	size_t count;
	size_t stretch_length; /* a multiple of 64 */
	size_t first, end;	   /* the entries in "stretch" */
	WorkBuffer stretch;
	WorkBuffer starts; /* with several stretches: a HybridReader for each, and then the stream */
} Levels;

static inline unsigned
level_width(const LevelStream *stream)
{
	return 32 - (unsigned) __builtin_clz(stream->maximum);
}

extern bool levels_malformed(Workspace *workspace);

/* The stream's bytes are needed only until the first stretch is loaded. */
extern bool levels_open(Workspace *workspace, const LevelStream *stream, size_t count,
						Levels *levels);
/* Loads the stretch that has the entry. Each earlier stretch must have been loaded once. */
extern bool levels_load(Workspace *workspace, Levels *levels, size_t entry);
/* Copies the levels of some ascending entries. */
extern bool levels_copy(Workspace *workspace, Levels *levels, const uint32_t *entries, size_t count,
						uint8_t *copies);
extern void levels_close(Workspace *workspace, Levels *levels);

#endif
