#include "io/read_injection.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NUMBER 1000000000

typedef struct Rule
{
	Injection injection;
	int skip;
	char text[256];
} Rule;

static Rule active_rule;

static bool
parse_word(const char **text, const char *word)
{
	if (strncmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static bool
parse_number(const char **text, int *number)
{
	char *end;

	if (!parse_word(text, " ") || !isdigit((unsigned char) **text))
		return false;

	long value = strtol(*text, &end, 10);

	*number = (int) value;
	*text = end;
	return value <= MAX_NUMBER;
}

static bool
parse_rule(const char *text, Rule *rule)
{
	*rule = (Rule){0};
	if (text == NULL || *text == '\0')
		return true;
	if (parse_word(&text, "delay"))
		rule->injection.kind = INJECT_DELAY;
	else if (parse_word(&text, "error"))
		rule->injection.kind = INJECT_ERROR;
	else if (parse_word(&text, "short"))
		rule->injection.kind = INJECT_SHORT;
	else
		return false;
	if (!parse_number(&text, &rule->injection.amount) || rule->injection.amount == 0 ||
		!parse_number(&text, &rule->skip))
		return false;
	if (*text != '\0' && !parse_word(&text, " "))
		return false;
	return snprintf(rule->text, sizeof(rule->text), "%s", text) < (int) sizeof(rule->text);
}

bool
read_injection_is_valid(const char *rule)
{
	Rule parsed;

	return parse_rule(rule, &parsed);
}

void
read_injection_set(const char *rule)
{
	if (!parse_rule(rule, &active_rule))
		active_rule = (Rule){0};
}

Injection
read_injection_for(const char *file_name)
{
	if (active_rule.injection.kind == INJECT_NOTHING ||
		strstr(file_name != NULL ? file_name : "", active_rule.text) == NULL)
		return (Injection){INJECT_NOTHING, 0};
	if (active_rule.skip > 0)
	{
		active_rule.skip--;
		return (Injection){INJECT_NOTHING, 0};
	}
	return active_rule.injection;
}
