/* The options of foreign servers, and who may set them. */
#ifndef SIEVE_LAKE_STORE_SERVER_H
#define SIEVE_LAKE_STORE_SERVER_H

#include "postgres.h"

#include "nodes/pg_list.h"

typedef enum Addressing
{
	ADDRESSING_USUAL, /* by host for AWS, by path for an endpoint */
	ADDRESSING_PATH,
	ADDRESSING_VIRTUAL,
} Addressing;

/* Where keys come from when no user mapping has any. */
typedef enum CredentialSource
{
	CREDENTIALS_USER_MAPPING,
	CREDENTIALS_ENVIRONMENT,
	CREDENTIALS_CONTAINER,
	CREDENTIALS_INSTANCE,
} CredentialSource;

typedef struct CatalogOptions
{
	const char *url; /* with no slash at its end */
	const char *prefix;
	const char *warehouse;
	const char *signing_name; /* the service for which requests are signed */
	const char *token_url;
	const char *token_scope;
} CatalogOptions;

/* Text that is not set is NULL. */
typedef struct ServerOptions
{
	const char *scope;
	bool is_writable;
	bool is_remote;
	const char *endpoint; /* with no slash at its end */
	const char *region;
	const char *ca_file;
	Addressing addressing;
	CredentialSource credentials;
	CatalogOptions catalog;
} ServerOptions;

static inline bool
server_has_address(const ServerOptions *options)
{
	return options->is_remote || options->catalog.url != NULL;
}

/* The value of one of these DefElems, or NULL. */
extern const char *option_text(List *options, const char *name);
__attribute__((noreturn)) extern void raise_invalid_option(const char *name,
														   const char *requirement);

/* Takes DefElems. Raises an error if a value is invalid. */
extern ServerOptions server_options_parse(List *options);
/* Raises an error unless the current user may give a server these options. */
extern void server_options_authorize(const ServerOptions *options);

/* False for a table that does not exist. It runs no other wrapper's code. */
extern bool is_sieve_table(Oid table);
/* The ForeignServers of this extension's wrapper. */
extern List *sieve_servers(void);
/* Those of them that have a scope and that the current user may use. */
extern List *usable_scoped_servers(void);

extern bool may_read_server_files(void);
__attribute__((noreturn)) extern void raise_no_file_privilege(void);

#endif
