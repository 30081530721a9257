/* The settings that bound a lake scan's queue and caches. */
#ifndef SIEVE_LAKE_SETTINGS_H
#define SIEVE_LAKE_SETTINGS_H

extern int lake_split_queue_kb;
extern int lake_metadata_cache_kb;

#endif
