#include "copy/client_file.h"

/* Or libpq.h would need these libraries' headers, for a struct that is not used here. */
#undef ENABLE_GSS
#undef USE_OPENSSL

#include "commands/tablespace.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

/* The protocol's message types. */
#define COPY_IN_RESPONSE 'G'
#define COPY_DATA 'd'
#define COPY_DONE 'c'
#define COPY_FAIL 'f'
#define FLUSH 'H'
#define SYNC 'S'

/* Unless it is told that the data is binary, psql looks for lines in it. */
static void
ask_for_data(void)
{
	const int binary = 1;
	StringInfoData message;

	pq_beginmessage(&message, COPY_IN_RESPONSE);
	pq_sendbyte(&message, binary);
	pq_sendint16(&message, 0); /* the columns are not yet known */
	pq_endmessage(&message);
	pq_flush();
}

/* Returns its type. A cancel in the middle of a message would lose the protocol's place. */
static int
receive_message(StringInfo body)
{
	HOLD_CANCEL_INTERRUPTS();
	pq_startmsgread();

	int type = pq_getbyte();

	if (type == EOF ||
		pq_getmessage(body, type == COPY_DATA ? PQ_LARGE_MESSAGE_LIMIT : PQ_SMALL_MESSAGE_LIMIT))
		ereport(ERROR, (errcode(ERRCODE_CONNECTION_FAILURE),
						errmsg("unexpected EOF on client connection with an open transaction")));
	RESUME_CANCEL_INTERRUPTS();
	CHECK_FOR_INTERRUPTS();
	return type;
}

static void
write_at(File file, off_t offset, const StringInfoData *data)
{
	for (int done = 0; done < data->len;)
	{
		int written = (int) FileWrite(file, data->data + done, data->len - done, offset + done,
									  WAIT_EVENT_COPY_FILE_WRITE);

		if (written <= 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not write to file \"%s\": %m", FilePathName(file))));
		done += written;
	}
}

File
client_file_receive(void)
{
	if (whereToSendOutput != DestRemote)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("COPY format \"parquet\" cannot read STDIN without a client")));
	PrepareTempTablespaces();

	File file = OpenTemporaryFile(false);
	StringInfoData body;
	off_t size = 0;

	initStringInfo(&body);
	ask_for_data();
	for (int type; (type = receive_message(&body)) != COPY_DONE;)
	{
		if (type == COPY_DATA)
		{
			write_at(file, size, &body);
			size += body.len;
		}
		else if (type == COPY_FAIL)
			ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
							errmsg("COPY from stdin failed: %s", pq_getmsgstring(&body))));
		/* A client may send these before it notices that its statement is a COPY. */
		else if (type != FLUSH && type != SYNC)
			ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
							errmsg("unexpected message type 0x%02X during COPY from stdin", type)));
	}
	pfree(body.data);
	return file;
}
