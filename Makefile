EXTENSION = pg_sieve
EXTVERSION = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" pg_sieve.control)

MODULE_big = pg_sieve
OBJS = $(patsubst %.c,%.o,$(sort $(shell find src -name '*.c')))
DATA = $(wildcard src/pg_sieve--*--*.sql)
DATA_built = pg_sieve--$(EXTVERSION).sql
EXTRA_CLEAN = $(OBJS:.o=.d) build

PG_CPPFLAGS = -Isrc -DPG_SIEVE_VERSION='"$(EXTVERSION)"'
PG_CFLAGS = -std=gnu11 -Wno-declaration-after-statement -MMD -MP
SHLIB_LINK = -luring -lzstd -llz4 -lsnappy -ldeflate -lz -lbrotlidec -lcurl -lexpat -lm

REGRESS = setup $(filter-out setup,$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/isolation/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test/isolation --load-extension=pg_sieve

# Nothing here gains from being inlined by the JIT, and bitcode would make clang a requirement.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
-include $(PGXS)

ifeq ($(wildcard $(PGXS)),)
all install installcheck:
	$(error PostgreSQL's development files are missing: run test/packages, or set PG_CONFIG)
endif

# From version 16 on, PGXS hides a library's private symbols by itself.
ifeq ($(MAJORVERSION),15)
override CFLAGS += -fvisibility=hidden '-DPGDLLEXPORT=__attribute__((visibility("default")))'
endif

$(DATA_built): src/schema.sql $(sort $(shell find src -mindepth 2 -name "*.sql"))
	cat $^ > $@

# The loops over vectors are written for the compiler to vectorise.
src/expr/%.o src/table/%.o src/engine/%.o: private CFLAGS += -ftree-vectorize -fvect-cost-model=dynamic

# Objects are rebuilt when a header, the server or a flag changes.
-include $(OBJS:.o=.d)
$(OBJS): build/flags
build/flags: export BUILD_FLAGS = $(PGXS) $(filter-out ccache,$(CC)) $(CFLAGS) $(CPPFLAGS)
build/flags: FORCE
	@mkdir -p build; echo "$$BUILD_FLAGS" | cmp -s - $@ || echo "$$BUILD_FLAGS" > $@
.PHONY: FORCE

installcheck: export SIEVE_TEST_DATA ?= $(shell test/server data)

# The scripts behind these targets install missing packages, then run make again.
.PHONY: demo test lint bench deb dist
demo test lint bench deb dist: export PG_CONFIG := $(PG_CONFIG)
demo test lint bench deb dist: export JOBS ?= $(shell nproc)
demo:
	@test/packages && test/demo/run
test:
	@test/packages && test/run
lint:
	@test/packages lint python && test/lint/run
bench:
	@test/packages python tpc stores && test/bench/run
deb:
	@test/packages deb && test/packaging/deb
dist:
	@test/packaging/dist
