#include "scan/shard/remote_sql.h"

#include "lib/stringinfo.h"

/*
 * Finds a keyword, with its spaces, outside quotes and brackets. postgres_fdw writes keywords in
 * upper case, quotes any name that is not in lower case, and escapes a quote only by doubling it.
 */
static const char *
find_clause(const char *sql, const char *keyword)
{
	size_t length = strlen(keyword);
	char quote = '\0';
	int depth = 0;

	for (const char *c = sql; *c != '\0'; c++)
	{
		if (quote != '\0')
		{
			if (*c == quote)
				quote = '\0';
		}
		else if (*c == '\'' || *c == '"')
			quote = *c;
		else if (*c == '(' || *c == '[')
			depth++;
		else if (*c == ')' || *c == ']')
			depth--;
		else if (depth == 0 && strncmp(c, keyword, length) == 0)
			return c;
	}
	return NULL;
}

bool
remote_sql_takes_conditions(const char *sql)
{
	static const char *const tails[] = {" LIMIT ", " OFFSET ", " FETCH ", " FOR "};

	for (size_t i = 0; i < lengthof(tails); i++)
		if (find_clause(sql, tails[i]) != NULL)
			return false;
	return strncmp(sql, "SELECT ", strlen("SELECT ")) == 0;
}

bool
remote_sql_groups_rows(const char *sql)
{
	return find_clause(sql, " GROUP BY ") != NULL;
}

char *
remote_sql_output(const char *sql, int position)
{
	const char *start = sql + strlen("SELECT ");
	const char *from = find_clause(start, " FROM ");

	for (; from != NULL && start < from; position--)
	{
		const char *comma = find_clause(start, ", ");
		const char *end = comma != NULL && comma < from ? comma : from;

		if (position == 1)
			return pnstrdup(start, end - start);
		start = end + strlen(", ");
	}
	return NULL;
}

/* Each condition that is already there has its own parentheses. */
char *
remote_sql_add_conditions(const char *sql, const char *conditions)
{
	const char *tail = find_clause(sql, remote_sql_groups_rows(sql) ? " GROUP BY " : " ORDER BY ");

	if (tail == NULL)
		tail = sql + strlen(sql);
	return psprintf("%.*s %s %s%s", (int) (tail - sql), sql,
					find_clause(sql, " WHERE ") != NULL ? "AND" : "WHERE", conditions, tail);
}

char *
remote_sql_fenced_output(int position)
{
	return psprintf("c%d", position);
}

/* No condition passes an OFFSET, and the rows keep their order. */
char *
remote_sql_add_fenced_conditions(const char *sql, int column_count, const char *conditions)
{
	StringInfoData fenced;

	initStringInfo(&fenced);
	appendStringInfo(&fenced, "SELECT * FROM (%s OFFSET 0) s(", sql);
	for (int position = 1; position <= column_count; position++)
		appendStringInfo(&fenced, "%s%s", position > 1 ? ", " : "",
						 remote_sql_fenced_output(position));
	appendStringInfo(&fenced, ") WHERE %s", conditions);
	return fenced.data;
}
