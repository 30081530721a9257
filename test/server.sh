# shellcheck shell=bash
# Functions behind test/server, for scripts that run from the top of the checkout.

export PG_CONFIG=${PG_CONFIG:-pg_config}
bindir=$("$PG_CONFIG" --bindir)
major=$("$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')

use_server() {
	server_dir=$1
	tree=$server_dir/tree
	# The caller's own connection settings must never lead a test to another server.
	unset PGHOSTADDR PGSERVICE PGDATABASE PGOPTIONS
	export PGHOST=$server_dir/run PGPORT=5432 PGUSER=postgres PGDATA=$server_dir/run/data
	export SIEVE_BINDIR=$bindir SIEVE_POSTGRES=$tree$bindir/postgres
}

checkout_id() {
	pwd | cksum | cut -d' ' -f1
}

use_checkout_server() {
	use_server "${SIEVE_SERVER_DIR:-/tmp/pg_sieve-$major-$(checkout_id)}"
}

use_throwaway_server() {
	use_server "$(mktemp -d /tmp/pg_sieve-XXXXXX)"
}

as_server_user() {
	if [ "$(id -u)" = 0 ]; then
		(cd / && setpriv --reuid=nobody --regid=nogroup --clear-groups "$@")
	else
		"$@"
	fi
}

# The server finds its libraries and scripts relative to its executable, so a copy of that one
# file among links to the rest is an installation of its own.
link_server_tree() {
	local kind directory
	for kind in pkglibdir sharedir; do
		directory=$("$PG_CONFIG" --$kind)
		mkdir -p "$tree$directory"
		cp -rsn "$directory/." "$tree$directory"
	done
	find "$tree" -name 'pg_sieve[.-]*' ! -type d -delete
	mkdir -p "$tree$bindir"
	cp "$bindir/postgres" "$SIEVE_POSTGRES"
}

make_server_dir() {
	mkdir -p "$server_dir"
	[ -O "$server_dir" ] || { echo "$server_dir belongs to another user" >&2 && return 1; }
	chmod 755 "$server_dir"
	[ -x "$SIEVE_POSTGRES" ] || (umask 022 && link_server_tree)
}

stage() {
	local compiler=${CC:-gcc}
	if command -v ccache >/dev/null; then compiler="ccache $compiler"; fi
	make_server_dir &&
		CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1 make -s install CC="$compiler" DESTDIR="$tree"
}

create_cluster() {
	install -d -m 700 "$PGHOST"
	if [ "$(id -u)" = 0 ]; then chown nobody "$PGHOST"; fi
	as_server_user "$bindir/initdb" --no-sync --auth=trust --username=postgres --encoding=UTF8 \
		--locale=C.UTF-8 >/dev/null
	cat test/server.conf >>"$PGDATA/postgresql.conf"
}

start_cluster() {
	local setting options="-k $PGHOST"
	for setting; do options+=" -c $setting"; done
	[ -d "$PGDATA" ] || create_cluster
	stop_cluster
	as_server_user "$bindir/pg_ctl" start --silent -p "$SIEVE_POSTGRES" -o "$options" \
		-l "$PGHOST/server.log" || { tail -n 20 "$PGHOST/server.log" >&2 && return 1; }
}

stop_cluster() {
	if as_server_user "$bindir/pg_ctl" status >/dev/null 2>&1; then
		as_server_user "$bindir/pg_ctl" stop --silent --mode=fast --timeout=20 ||
			as_server_user "$bindir/pg_ctl" stop --silent --mode=immediate
	fi
}

remove_server() {
	stop_cluster
	rm -rf "${server_dir:?}"/{tree,run,regress,data}
	rmdir "$server_dir" 2>/dev/null || true
}

# The server's user may be unable to read the checkout, so tests get a copy of its data files.
regress() {
	local name names=setup
	for name; do
		[ "$name" = setup ] || names+=" $name"
		touch "expected/$name.out"
	done
	mkdir -p "$server_dir/regress" "$server_dir/data"
	if [ -d test/data ]; then cp -r test/data/. "$server_dir/data"; fi
	chmod -R a+rX "$server_dir/data"
	SIEVE_TEST_DATA=$server_dir/data make -s installcheck ${1:+REGRESS="$names"} \
		EXTRA_REGRESS_OPTS="--outputdir=$server_dir/regress" ||
		{ head -n 200 "$server_dir/regress/regression.diffs" && return 1; }
}

# CI's environment, which has every package, comes before the system's Python.
python() {
	local interpreter=${PYTHON:-/opt/pg_sieve/python/bin/python}
	command -v "$interpreter" >/dev/null || interpreter=python3
	PYTHONPATH=$PWD/test/suites PYTHONUNBUFFERED=1 "$interpreter" "$@"
}
