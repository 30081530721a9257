#include "shard/remote_sql.h"

/*
 * Finds a keyword, with its spaces, outside quotes and parentheses. postgres_fdw writes keywords in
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
		else if (*c == '(' || *c == ')')
			depth += *c == '(' ? 1 : -1;
		else if (depth == 0 && strncmp(c, keyword, length) == 0)
			return c;
	}
	return NULL;
}

bool
remote_sql_takes_conditions(const char *sql)
{
	static const char *const tails[] = {" LIMIT ", " OFFSET ", " FETCH ", " FOR ", " GROUP BY "};

	for (size_t i = 0; i < lengthof(tails); i++)
		if (find_clause(sql, tails[i]) != NULL)
			return false;
	return strncmp(sql, "SELECT ", strlen("SELECT ")) == 0;
}

/* Each condition that is already there has its own parentheses. */
char *
remote_sql_add_conditions(const char *sql, const char *conditions)
{
	const char *order = find_clause(sql, " ORDER BY ");
	const char *tail = order != NULL ? order : sql + strlen(sql);

	return psprintf("%.*s %s %s%s", (int) (tail - sql), sql,
					find_clause(sql, " WHERE ") != NULL ? "AND" : "WHERE", conditions, tail);
}
