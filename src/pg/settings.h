/* The settings that every part of the extension heeds. */
#ifndef SIEVE_PG_SETTINGS_H
#define SIEVE_PG_SETTINGS_H

#include "postgres.h"

extern bool sieve_enabled;
extern bool sieve_batches;
extern bool sieve_force;
extern bool sieve_debug;
extern int sieve_filter_memory_kb;

extern void settings_init(void);
/* Changes any setting until the end of the innermost NewGUCNestLevel(). */
extern void set_for_now(const char *name, const char *value);

#endif
