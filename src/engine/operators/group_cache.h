/*
 * Finds groups without hashing, while every key is a dictionary code or an integer in a narrow
 * range. The keys then make one small number, which is the group's place in an array. If that
 * number is large and some key is a string, a hash table of the numbers still spares comparing the
 * strings.
 */
#ifndef SIEVE_ENGINE_OPERATORS_GROUP_CACHE_H
#define SIEVE_ENGINE_OPERATORS_GROUP_CACHE_H

#include "expr/batch.h"

typedef struct GroupCache GroupCache;

extern GroupCache *group_cache_create(int key_count);
/* Returns the array, in which an unknown group is NULL, or else NULL. */
extern uint8 **group_cache_locate(GroupCache *cache, Batch *batch, const int *columns,
								  uint32 *places);
/* For when the groups are gone. */
extern void group_cache_forget(GroupCache *cache);

#endif
