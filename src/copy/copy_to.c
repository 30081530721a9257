#include "copy/copy_to.h"

#include "copy/export.h"

uint64
copy_to(ParseState *parse, const CopyStmt *copy, int location, int length)
{
	export_options_parse(parse, copy->options);
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("COPY format \"parquet\" cannot be used with COPY TO")));
}
