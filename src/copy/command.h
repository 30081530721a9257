/* Takes over the COPY statements whose format is parquet. */
#ifndef SIEVE_COPY_COMMAND_H
#define SIEVE_COPY_COMMAND_H

extern void copy_init(void);

#endif
