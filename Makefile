VERSION := 0.1.0
ABI := 0

BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
CFLAGS ?= -O2 -g
WITH_BFD ?= 1
PYTHON ?= /usr/bin/python3

BASE_FLAGS = -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -DSHSTK_VERSION='"$(VERSION)"' -I. \
  -fPIC -fvisibility=hidden
COMPILE = $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

# $(call sources,FOLDER): the C and assembly files in a folder and in those directly below it.
sources = $(sort $(wildcard $(addprefix $1/,*.c *.S */*.c */*.S)))
# $(call objects,KIND,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/$1/%.o,$2)

.DELETE_ON_ERROR:
.PHONY: all help clean
all: ## build the programs and libraries in build/

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  \1\t\2/p' Makefile | expand -t 16

clean: ## remove build/
	rm -rf $(BUILD)

# The runtime. Its sources are compiled twice: the shared library interposes on libc, and the
# static one is reached through the linker's --wrap.

RUN_SOURCES := $(call sources,runtime/run)
RUNTIME_SOURCES := $(filter-out $(RUN_SOURCES),$(call sources,runtime))
RUNTIME_FLAGS := -fcf-protection=full -ftls-model=initial-exec

$(BUILD)/obj/shared/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -DSHSTK_SHARED -c $< -o $@

$(BUILD)/obj/static/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -c $< -o $@

$(BUILD)/libshstk.so.$(ABI): $(call objects,shared,$(RUNTIME_SOURCES)) runtime/libshstk.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,now,-z,nodelete,-z,shstk,-z,defs \
	  -Wl,--version-script=runtime/libshstk.map $(filter %.o,$^) -o $@

$(BUILD)/libshstk.so: $(BUILD)/libshstk.so.$(ABI)
	ln -sf $(<F) $@

$(BUILD)/libshstk.a: $(call objects,static,$(RUNTIME_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/shstk.h: runtime/shstk.h
	install -D -m 644 $< $@

$(BUILD)/shstk-run: $(call objects,tools,$(RUN_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

# The readers.

SYMBOLIZE_CLI_SOURCES := $(call sources,symbolize/cli)
SYMBOLIZE_SOURCES := $(filter-out $(SYMBOLIZE_CLI_SOURCES),$(call sources,symbolize))
BT_CLI_SOURCES := $(wildcard coredump/*.c)
BRIDGE_SOURCES := $(call sources,gdb)
ENGINE_SOURCES := $(filter-out $(BT_CLI_SOURCES),$(call sources,coredump))

SYMBOLIZE_LIBS := -ldw -lelf -ldeflate -llzma -lz -lzstd -ldl -pthread $(if $(filter 1,$(WITH_BFD)),-lbfd)
ENGINE_LIBS := -lZydis -llz4 $(SYMBOLIZE_LIBS)
LINK_READER = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed $^ -o $@

$(BUILD)/obj/tools/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) -DWITH_BFD=$(WITH_BFD) -c $< -o $@

$(BUILD)/obj/readers.a: $(call objects,tools,$(SYMBOLIZE_SOURCES) $(ENGINE_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/shstk-symbolize: $(call objects,tools,$(SYMBOLIZE_CLI_SOURCES) $(SYMBOLIZE_SOURCES))
	$(LINK_READER) $(SYMBOLIZE_LIBS)

$(BUILD)/shstk-bt: $(call objects,tools,$(BT_CLI_SOURCES)) $(BUILD)/obj/readers.a
	$(LINK_READER) $(ENGINE_LIBS)

$(BUILD)/libshstk-gdb.so: $(call objects,tools,$(BRIDGE_SOURCES)) $(BUILD)/obj/readers.a
	$(LINK_READER) -shared $(ENGINE_LIBS)

all: $(if $(RUNTIME_SOURCES),$(addprefix $(BUILD)/,libshstk.so libshstk.a shstk.h))
all: $(if $(RUN_SOURCES),$(BUILD)/shstk-run) $(if $(SYMBOLIZE_CLI_SOURCES),$(BUILD)/shstk-symbolize)
all: $(if $(BT_CLI_SOURCES),$(BUILD)/shstk-bt) $(if $(BRIDGE_SOURCES),$(BUILD)/libshstk-gdb.so)

# Tests.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/runtime_%: $(BUILD)/obj/tools/tests/unit/runtime_%.c.o $(BUILD)/libshstk.a
	@mkdir -p $(@D)
	$(LINK_READER) -lcmocka

$(BUILD)/unit/%: $(BUILD)/obj/tools/tests/unit/%.c.o $(BUILD)/obj/readers.a
	@mkdir -p $(@D)
	$(LINK_READER) -lcmocka $(ENGINE_LIBS)

.SECONDARY:
.PHONY: test units
units: $(UNIT_TESTS)

test: all units ## run the tests; TESTS=... passes arguments to pytest
	SHSTK_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(TESTS)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
