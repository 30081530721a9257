/*
 * Preloaded into a server. After crash_at(N), the session logs each call that changes a file, and
 * is killed in place of the Nth. What a crash leaves behind can change only at such a call.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fmgr.h"

/* The launcher's shell loads this too, and has none of PostgreSQL's functions. */
#undef snprintf
#undef fprintf

PG_MODULE_MAGIC;

static int steps_left;

static void
step(const char *call, int descriptor, const char *name)
{
	char link[32];
	char path[MAXPGPATH] = "";

	if (steps_left == 0)
		return;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	if (name == NULL && (readlink(link, path, sizeof(path) - 1) < 0 || path[0] != '/'))
		return;
	fprintf(stderr, "step: %s %s\n", call, name != NULL ? name : path);
	if (--steps_left == 0)
		raise(SIGKILL);
}

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define WRAP(type, call, parameters, arguments, descriptor, name)                                  \
	type call parameters                                                                           \
	{                                                                                              \
		step(#call, descriptor, name);                                                             \
		return ((type(*) parameters) dlsym(RTLD_NEXT, #call)) arguments;                           \
	}

WRAP(ssize_t, write, (int file, const void *data, size_t size), (file, data, size), file, NULL)
WRAP(ssize_t, pwrite, (int file, const void *data, size_t size, off_t at), (file, data, size, at),
	 file, NULL)
WRAP(ssize_t, pwritev, (int file, const struct iovec *parts, int count, off_t at),
	 (file, parts, count, at), file, NULL)
WRAP(int, truncate, (const char *path, off_t size), (path, size), -1, path)
WRAP(int, unlink, (const char *path), (path), -1, path)
WRAP(int, renameat2, (int from, const char *old, int to, const char *new, unsigned flags),
	 (from, old, to, new, flags), -1, new)

/* A kill loses nothing that is not synced, so these need not wait for the disk. */
int
fsync(int file)
{
	step("fsync", file, NULL);
	return 0;
}

int
fdatasync(int file)
{
	return fsync(file);
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

PG_FUNCTION_INFO_V1(crash_at);

Datum
crash_at(PG_FUNCTION_ARGS)
{
	steps_left = PG_GETARG_INT32(0);
	PG_RETURN_VOID();
}
