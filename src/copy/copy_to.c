#include "copy/copy_to.h"

#include "access/table.h"
#include "commands/copy.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"

#include "copy/export.h"
#include "copy/export_source.h"

static void
check_client(const ExportOptions *options)
{
	if (options->partition_by != NIL || options->appends)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("option \"%s\" cannot be used with STDOUT",
							   options->appends ? "append" : "partition_by"),
						errdetail("It writes into a directory, and the client takes one file.")));
	if (whereToSendOutput != DestRemote)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("COPY format \"parquet\" cannot write to STDOUT without a client")));
}

uint64
copy_to(ParseState *parse, const CopyStmt *copy, int location, int length)
{
	ExportOptions options = export_options_parse(parse, copy->options);
	Export export = {
		.query_text = parse->p_sourcetext, .path = copy->filename, .options = &options};

	options.replaces = true;
	if (copy->filename == NULL)
		check_client(&options);
	if (copy->relation == NULL)
	{
		RawStmt statement = {T_RawStmt, copy->query, location, length};

		export.query = source_of_statement(&statement, parse->p_sourcetext);
		return export_query(&export);
	}

	Relation table = table_openrv(copy->relation, AccessShareLock);

	export.table = RelationGetRelid(table);
	export.query = source_of_table(table, CopyGetAttnums(table->rd_att, table, copy->attlist));
	table_close(table, NoLock);
	return export_query(&export);
}
