/*
 * A read moves through four lists: waiting, flying (the kernel may write to its buffer), done and
 * claimed. An attempt that returns part of the bytes puts it back at the head of waiting.
 * With pread nothing flies: the kernel is told of a read early, and it is made when it is needed.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "io/read_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "io/buffer_pool.h"
#include "io/read_injection.h"
#include "io/read_state.h"
#include "io/ring.h"

/* Cached bytes are copied inside the system call, so this bounds the time between interrupts. */
#define MAX_BYTES_PER_CALL ((size_t) 8 << 20)

struct ReadQueue
{
	Allocator allocator;
	ReadQueueOptions options;
	ReadMethod method; /* READ_METHOD_AUTO until the first read */
	BufferPool *buffers;
	ReadList lists[READ_STATES];
	size_t bytes_held;
	uint64_t bytes_read;
};

static int64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void
move_read(Read *read, ReadState state)
{
	read_list_remove(&read->queue->lists[read->state], read);
	read->state = state;
	/* What is begun or wanted goes ahead of what is only read in advance. */
	if (state == READ_WAITING)
		read_list_prepend(&read->queue->lists[state], read);
	else
		read_list_append(&read->queue->lists[state], read);
}

static void
free_read(Read *read)
{
	ReadQueue *queue = read->queue;

	read_list_remove(&queue->lists[read->state], read);
	queue->bytes_held -= read->length;
	buffer_pool_give(queue->buffers, read->buffer);
	host_release(&queue->allocator, read);
}

static void
finish_attempt(void *token, int result)
{
	Read *read = token;

	if (read->references == 0)
	{
		free_read(read);
		return;
	}

	bool again =
		result == -EINTR || result == -ECANCELED || (result == -EAGAIN && !read->needs_pread);

	/* The ring is short of resources, or will not block for this file. */
	if (result == -EAGAIN)
		read->needs_pread = true;
	if (result > 0)
	{
		read->filled += (size_t) result;
		again = read->filled < read->length;
	}
	else if (!again)
		read->error = -result;
	move_read(read, again ? READ_WAITING : READ_DONE);
}

static bool
settle_method(ReadQueue *queue, Fault *fault)
{
	int error = ring_attach(finish_attempt);

	if (error != 0 && queue->options.method == READ_METHOD_IO_URING)
	{
		fault_describe(fault, FAULT_UNSUPPORTED, "io_uring is not available: %s", strerror(error));
		return false;
	}
	queue->method = error == 0 ? READ_METHOD_IO_URING : READ_METHOD_PREAD;
	return true;
}

ReadQueue *
read_queue_create(const Allocator *allocator, const ReadQueueOptions *options, Fault *fault)
{
	ReadQueue *queue = host_allocate(allocator, sizeof(ReadQueue));
	BufferPool *buffers = queue != NULL ? buffer_pool_create(allocator) : NULL;

	if (buffers == NULL)
	{
		host_release(allocator, queue);
		fault_describe(fault, FAULT_NO_MEMORY, "no memory for a read queue");
		return NULL;
	}
	*queue = (ReadQueue){.allocator = *allocator, .options = *options, .buffers = buffers};
	if (options->method == READ_METHOD_PREAD)
		queue->method = READ_METHOD_PREAD;
	if (options->window_reads < 1)
		queue->options.window_reads = 1;
	return queue;
}

void
read_queue_destroy(ReadQueue *queue)
{
	Allocator allocator = queue->allocator;

	for (Read *read = queue->lists[READ_FLYING].first; read != NULL; read = read->next)
	{
		if (read->references > 0)
			ring_cancel(read);
		read->references = 0;
	}
	while (queue->lists[READ_FLYING].count > 0)
		ring_wait();
	for (int state = 0; state < READ_STATES; state++)
	{
		while (queue->lists[state].first != NULL)
			free_read(queue->lists[state].first);
	}
	if (queue->method == READ_METHOD_IO_URING)
		ring_detach();
	buffer_pool_destroy(queue->buffers);
	host_release(&allocator, queue);
}

ReadMethod
read_queue_method(ReadQueue *queue)
{
	Fault refusal;

	if (queue->method == READ_METHOD_AUTO && !settle_method(queue, &refusal))
		return queue->options.method;
	return queue->method;
}

const char *
read_method_name(ReadMethod method)
{
	if (method == READ_METHOD_AUTO)
		return "auto";
	return method == READ_METHOD_IO_URING ? "io_uring" : "pread";
}

const Allocator *
read_queue_allocator(const ReadQueue *queue)
{
	return &queue->allocator;
}

uint64_t
read_queue_bytes_read(const ReadQueue *queue)
{
	return queue->bytes_read;
}

bool
read_queue_has_room(const ReadQueue *queue)
{
	int unclaimed = queue->lists[READ_WAITING].count + queue->lists[READ_FLYING].count +
					queue->lists[READ_DONE].count;

	return unclaimed < queue->options.window_reads &&
		   (queue->bytes_held == 0 || queue->bytes_held < queue->options.window_bytes);
}

Read *
read_start(ReadQueue *queue, const ReadFile *file, uint64_t offset, size_t length, void *tag,
		   Fault *fault)
{
	if (length > SIZE_MAX / 8 || offset > INT64_MAX - length)
	{
		fault_describe(fault, FAULT_CORRUPT, "a read lies beyond the end of any file");
		return NULL;
	}
	if (queue->method == READ_METHOD_AUTO && !settle_method(queue, fault))
		return NULL;

	Read *read = host_allocate(&queue->allocator, sizeof(Read));
	uint8_t *buffer = read != NULL ? buffer_pool_take(queue->buffers, length + READ_PADDING) : NULL;

	if (buffer == NULL)
	{
		host_release(&queue->allocator, read);
		fault_describe(fault, FAULT_NO_MEMORY, "no memory for a read of %zu bytes", length);
		return NULL;
	}
	memset(buffer + length, 0, READ_PADDING);
	*read = (Read){
		.queue = queue,
		.state = length > 0 ? READ_WAITING : READ_DONE,
		.descriptor = file->descriptor,
		.offset = offset,
		.length = length,
		.buffer = buffer,
		.tag = tag,
		.references = 1,
		.injection = read_injection_for(file->name),
	};
	if (read->injection.kind == INJECT_DELAY)
		read->not_before_ms = now_ms() + read->injection.amount;
	read_list_append(&queue->lists[read->state], read);
	queue->bytes_held += length;
	queue->bytes_read += length;
	return read;
}

static int
delay_left_ms(const Read *read)
{
	int64_t left = read->not_before_ms != 0 ? read->not_before_ms - now_ms() : 0;

	return left > 0 ? (int) left : 0;
}

static size_t
attempt_length(const Read *read)
{
	size_t most = MAX_BYTES_PER_CALL;

	if (read->injection.kind == INJECT_SHORT && (size_t) read->injection.amount < most)
		most = (size_t) read->injection.amount;
	return read->length - read->filled < most ? read->length - read->filled : most;
}

static bool
uses_pread(const Read *read)
{
	return read->queue->method == READ_METHOD_PREAD || read->needs_pread;
}

/* False when the ring is full. */
static bool
attempt(Read *read)
{
	uint8_t *into = read->buffer + read->filled;
	uint64_t offset = read->offset + read->filled;
	size_t length = attempt_length(read);

	if (read->injection.kind == INJECT_ERROR)
	{
		read->injection.kind = INJECT_NOTHING;
		finish_attempt(read, -read->injection.amount);
	}
	else if (uses_pread(read))
	{
		ssize_t result = pread(read->descriptor, into, length, (off_t) offset);

		finish_attempt(read, result < 0 ? -errno : (int) result);
	}
	else if (ring_add_read(read->descriptor, into, (unsigned) length, offset, read))
		move_read(read, READ_FLYING);
	else
		return false;
	return true;
}

static void
advise(Read *read)
{
	if (!read->is_advised)
		(void) posix_fadvise(read->descriptor, (off_t) read->offset, (off_t) read->length,
							 POSIX_FADV_WILLNEED);
	read->is_advised = true;
}

void
read_queue_submit(ReadQueue *queue)
{
	int room = queue->options.window_reads - queue->lists[READ_FLYING].count;
	size_t bytes = 0;
	Read *next;

	for (Read *read = queue->lists[READ_WAITING].first;
		 read != NULL && room > 0 && bytes < MAX_BYTES_PER_CALL; read = next, room--)
	{
		next = read->next;
		if (delay_left_ms(read) > 0)
			continue;
		if (uses_pread(read))
		{
			advise(read);
			continue;
		}
		bytes += attempt_length(read);
		if (!attempt(read))
			break;
	}
	if (queue->method == READ_METHOD_IO_URING)
		ring_advance();
}

static bool
host_sleep(ReadQueue *queue, int descriptor, int timeout_ms, Fault *fault)
{
	struct pollfd watched = {.fd = descriptor, .events = POLLIN};

	if (queue->options.sleep != NULL)
		return queue->options.sleep(queue->options.sleep_context, descriptor, timeout_ms) ||
			   FAIL(fault, FAULT_INTERRUPTED, "a read was interrupted");
	if (timeout_ms != 0)
		(void) poll(&watched, 1, timeout_ms);
	return true;
}

/* The waiting read that can go first: the wanted one, or without one the least delayed. */
static Read *
first_in_line(ReadQueue *queue, Read *wanted)
{
	Read *first = queue->lists[READ_WAITING].first;

	if (wanted != NULL)
		return wanted->state == READ_WAITING ? wanted : NULL;
	for (Read *read = first; read != NULL && delay_left_ms(first) > 0; read = read->next)
	{
		if (read->not_before_ms < first->not_before_ms)
			first = read;
	}
	return first;
}

static bool
has_arrived(const ReadQueue *queue, const Read *wanted)
{
	return wanted != NULL ? wanted->state >= READ_DONE : queue->lists[READ_DONE].count > 0;
}

/* Makes what progress it can towards the wanted read, or towards any, without sleeping. */
static void
advance(ReadQueue *queue, Read *wanted)
{
	Read *first = first_in_line(queue, wanted);

	if (first == NULL || delay_left_ms(first) > 0)
	{
		read_queue_submit(queue);
		return;
	}
	/* With only no-ops that the kernel refused in it, a full ring would never drain. */
	if (!uses_pread(first) && !attempt(first) && ring_is_idle())
		first->needs_pread = true;
	first->is_advised = true;
	read_queue_submit(queue);
	if (first->state == READ_WAITING && uses_pread(first))
		attempt(first);
}

static bool
await(ReadQueue *queue, Read *wanted, Fault *fault)
{
	while (!has_arrived(queue, wanted))
	{
		advance(queue, wanted);
		if (has_arrived(queue, wanted))
			break;

		Read *first = first_in_line(queue, wanted);
		bool is_flying = queue->method == READ_METHOD_IO_URING && !ring_is_idle();
		int timeout_ms = first != NULL ? delay_left_ms(first) : -1;

		if (first != NULL && timeout_ms == 0 && !uses_pread(first) && is_flying && ring_is_full())
			timeout_ms = -1;
		if (!host_sleep(queue, is_flying ? ring_descriptor() : -1, timeout_ms, fault))
			return false;
	}
	return true;
}

bool
read_wait(Read *read, Fault *fault)
{
	if (!await(read->queue, read, fault))
		return false;
	move_read(read, READ_CLAIMED);
	if (read->error != 0)
	{
		fault_describe(fault, FAULT_IO, "%s (reading %zu bytes at offset %llu)",
					   strerror(read->error), read->length, (unsigned long long) read->offset);
		fault->system_errno = read->error;
		return false;
	}
	if (read->filled < read->length)
		return FAIL(fault, FAULT_CORRUPT, "file ends %zu bytes into a read of %zu at offset %llu",
					read->filled, read->length, (unsigned long long) read->offset);
	return true;
}

static bool
has_wanted_reads(const ReadQueue *queue)
{
	for (const Read *read = queue->lists[READ_FLYING].first; read != NULL; read = read->next)
	{
		if (read->references > 0)
			return true;
	}
	return queue->lists[READ_WAITING].count > 0;
}

Read *
read_queue_next(ReadQueue *queue, bool block, Fault *fault)
{
	fault->kind = FAULT_NONE;
	if (!has_arrived(queue, NULL) && has_wanted_reads(queue))
	{
		if (!block)
			advance(queue, NULL);
		else if (!await(queue, NULL, fault))
			return NULL;
	}

	Read *read = queue->lists[READ_DONE].first;

	if (read != NULL)
		move_read(read, READ_CLAIMED);
	return read;
}

const uint8_t *
read_bytes(const Read *read)
{
	return read->buffer;
}

size_t
read_length(const Read *read)
{
	return read->length;
}

void *
read_tag(const Read *read)
{
	return read->tag;
}

void
read_release(Read *read)
{
	if (read == NULL || --read->references > 0)
		return;
	if (read->state != READ_FLYING)
	{
		free_read(read);
		return;
	}
	/* Its completion frees it. */
	ring_cancel(read);
	ring_advance();
}
