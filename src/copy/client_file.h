/* Takes the file that a client sends for COPY FROM STDIN, since Parquet is read from its end. */
#ifndef SIEVE_COPY_CLIENT_FILE_H
#define SIEVE_COPY_CLIENT_FILE_H

#include "postgres.h"

#include "storage/fd.h"

/* Returns a temporary file with all of it, which closing or an error removes. */
extern File client_file_receive(void);

#endif
