VERSION := 0.6.0
ABI := 1
TRACE_ABI := 0

BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
CFLAGS ?= -O2 -g
WITH_BFD ?= 1
NM ?= $(shell $(CC) -print-prog-name=nm)
PYTHON ?= /usr/bin/python3

BASE_FLAGS = -std=gnu11 -Wall -Wextra -D_GNU_SOURCE -DSHSTK_VERSION='"$(VERSION)"' -I. \
  -fPIC -fvisibility=hidden
COMPILE_FLAGS = $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
COMPILE = $(CC) $(COMPILE_FLAGS)

# $(call sources,FOLDER): the C and assembly files in a folder, and up to two levels below it.
sources = $(sort $(wildcard $(addprefix $1/,*.[cS] */*.[cS] */*/*.[cS])))
# $(call objects,KIND,SOURCES)
objects = $(patsubst %,$(BUILD)/obj/$1/%.o,$2)
space := $() $()

.DELETE_ON_ERROR:
.PHONY: all help clean
all: ## build the programs and libraries in build/

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  \1\t\2/p' Makefile | expand -t 16

clean: ## remove build/
	rm -rf $(BUILD)

LIBDIR_FROM_BINDIR := $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')
TOOL_SETTINGS := -DWITH_BFD=$(WITH_BFD) -DSHSTK_LIBDIR_FROM_BINDIR='"$(LIBDIR_FROM_BINDIR)"'

# The name of this file records the settings, so that a change to them rebuilds the tools.
SETTINGS_STAMP := $(BUILD)/obj/settings-$(WITH_BFD)-$(subst /,_,$(subst $(space),_,$(LIBDIR_FROM_BINDIR)))
$(SETTINGS_STAMP):
	@mkdir -p $(@D) && rm -f $(BUILD)/obj/settings-* && touch $@

include runtime/build.mk

# The readers.

PROGRAM_ONLY_SOURCES := common/complain.c common/program.c
SYMBOLIZE_CLI_SOURCES := $(call sources,symbolize/cli) $(PROGRAM_ONLY_SOURCES)
SYMBOLIZE_SOURCES := $(filter-out $(SYMBOLIZE_CLI_SOURCES),$(call sources,symbolize) $(call sources,common))
BT_CLI_SOURCES := $(call sources,coredump/cli) $(PROGRAM_ONLY_SOURCES)
ENGINE_SOURCES := $(filter-out $(BT_CLI_SOURCES),$(call sources,coredump))
LIBRARY_OBJECTS := $(call objects,tools,$(SYMBOLIZE_SOURCES) $(ENGINE_SOURCES))

SYMBOLIZE_LIBS := -ldw -lelf -ldeflate -llzma -lz -lzstd -ldl -pthread $(if $(filter 1,$(WITH_BFD)),-lbfd)
ENGINE_LIBS := -lZydis -llz4 $(SYMBOLIZE_LIBS)
LINK_READER = $(CC) $(CFLAGS) $(LDFLAGS) $(LIBC_READER_FLAGS) -Wl,--as-needed $^ -o $@

$(BUILD)/obj/tools/%.o: % $(SETTINGS_STAMP)
	@mkdir -p $(@D)
	$(COMPILE) $(TOOL_SETTINGS) -c $< -o $@

$(BUILD)/obj/readers.a: $(LIBRARY_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/shstk-symbolize: $(call objects,tools,$(SYMBOLIZE_CLI_SOURCES) $(SYMBOLIZE_SOURCES))
	$(LINK_READER) -ljansson $(SYMBOLIZE_LIBS)

# It has its own copy of the library, so that the one file serves as a core_pattern handler.
$(BUILD)/shstk-bt: $(call objects,tools,$(BT_CLI_SOURCES)) $(BUILD)/obj/readers.a
	$(LINK_READER) $(ENGINE_LIBS)

TRACE_LIBRARY := libshstk-trace.so.$(TRACE_ABI)
TRACE_EXPORTS := coredump/library/libshstk-trace.map

$(BUILD)/$(TRACE_LIBRARY): $(LIBRARY_OBJECTS) $(TRACE_EXPORTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(LIBC_READER_FLAGS) -shared \
	  -Wl,--as-needed,-soname,$(@F),--version-script=$(TRACE_EXPORTS) \
	  $(LIBRARY_OBJECTS) -o $@ $(ENGINE_LIBS)

$(BUILD)/libshstk-trace.so: $(BUILD)/$(TRACE_LIBRARY)
	ln -sf $(<F) $@

TRACE_HEADERS := $(addprefix shstk/,group.h profile.h trace.h)
$(addprefix $(BUILD)/,$(TRACE_HEADERS)): $(BUILD)/%: coredump/include/%
	install -D -m 644 $< $@

$(BUILD)/pkgconfig/shstk-trace.pc: coredump/library/shstk-trace.pc.in $(BUILD)/libshstk.a
	@mkdir -p $(@D)
	@$(call fill_in_package,$(abspath $(BUILD)),$(abspath $(BUILD)),$(abspath $(BUILD))) $< >$@

PROGRAMS := shstk-bt shstk-cc shstk-run shstk-symbolize
all: shstk-cc $(addprefix $(BUILD)/,$(PROGRAMS) libshstk-trace.so $(TRACE_HEADERS) pkgconfig/shstk-trace.pc)

# Installing. Each piece finds the others by their places relative to it.

PYTHONDIR = $(PREFIX)/share/shstk
PYTHON_PACKAGES := shstk shstk_gdb/arch shstk_gdb/watch shstk_gdb
# The Python package finds the library through this link, wherever LIBDIR is.
PYTHON_LINK = $(PREFIX)/lib/shstk/$(TRACE_LIBRARY)
PC_TEMPLATES := runtime/lib/shstk.pc.in coredump/library/shstk-trace.pc.in

# $(call manifest,ACTION) calls ACTION with a mode, a folder, and the files that go there.
define manifest
$(call $1,755,$(BINDIR),$(addprefix $(BUILD)/,$(PROGRAMS)))
$(call $1,644,$(LIBDIR),$(addprefix $(BUILD)/,$(RUNTIME_LIBRARY) libshstk.a libshstk-backtrace.so $(TRACE_LIBRARY)) $(HOOK_LIBRARIES))
$(call $1,644,$(LIBDIR)/$(CC_FOLDER)/link,$(BUILD)/$(CC_FOLDER)/link/plugin.so)
$(call $1,644,$(LIBDIR)/$(CC_FOLDER)/include,runtime/abi/shstk.h)
$(call $1,644,$(LIBDIR)/$(CC_FOLDER)/include/shstk,runtime/abi/registry.h)
$(call $1,644,$(INCLUDEDIR),runtime/abi/shstk.h)
$(call $1,644,$(INCLUDEDIR)/shstk,runtime/abi/registry.h $(addprefix coredump/include/,$(TRACE_HEADERS)))
$(call $1,644,$(PYTHONDIR),gdb/shstk-gdb.py)
$(call $1,644,$(PYTHONDIR)/shstk,$(wildcard coredump/python/shstk/*.py) coredump/python/shstk/py.typed)
$(call $1,644,$(PYTHONDIR)/shstk,$(addprefix coredump/include/,$(TRACE_HEADERS)))
$(call $1,644,$(PYTHONDIR)/shstk_gdb,$(wildcard gdb/shstk_gdb/*.py))
$(call $1,644,$(PYTHONDIR)/shstk_gdb/arch,$(wildcard gdb/shstk_gdb/arch/*.py))
$(call $1,644,$(PYTHONDIR)/shstk_gdb/watch,$(wildcard gdb/shstk_gdb/watch/*.py))
$(call $1,644,$(DATADIR)/man/man1,$(wildcard docs/man/*.1))
$(call $1,644,$(DATADIR)/man/man3,$(wildcard docs/man/*.3))
$(call $1,644,$(DATADIR)/bash-completion/completions,$(wildcard docs/completion/*))
endef
install_files = $(if $3,install -D -m $1 -t '$(DESTDIR)$2' $3)
remove_files = $(if $3,rm -f $(foreach name,$(notdir $3),'$(DESTDIR)$2/$(name)'))
OWN_FOLDERS = $(foreach name,/include/shstk /include /link /,'$(DESTDIR)$(LIBDIR)/$(CC_FOLDER)$(name)') \
  '$(DESTDIR)$(LIBDIR)/$(MUSL_FOLDER)' \
  '$(DESTDIR)$(INCLUDEDIR)/shstk' '$(DESTDIR)$(LIBDIR)/shstk' '$(DESTDIR)$(PREFIX)/lib/shstk' \
  $(foreach name,$(PYTHON_PACKAGES),'$(DESTDIR)$(PYTHONDIR)/$(name)') '$(DESTDIR)$(PYTHONDIR)'

.PHONY: install uninstall
# A relative PREFIX would be of no use in a .pc file.
install uninstall: override PREFIX := $(if $(filter /%,$(firstword $(PREFIX) /)),,$(CURDIR)/)$(PREFIX)

install: all ## install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(call manifest,install_files)
	for name in $(CC_LINKS); do ln -sf shstk-cc '$(DESTDIR)$(BINDIR)/'$$name && \
	  ln -sf shstk-cc.1 '$(DESTDIR)$(DATADIR)/man/man1/'$$name.1 || exit; done
	for name in $(CC_STAND_INS); do \
	  ln -sfr '$(DESTDIR)$(BINDIR)/shstk-cc' '$(DESTDIR)$(LIBDIR)/$(CC_FOLDER)/'$$name || exit; done
	ln -sf $(RUNTIME_LIBRARY) '$(DESTDIR)$(LIBDIR)/libshstk.so'
	ln -sf $(TRACE_LIBRARY) '$(DESTDIR)$(LIBDIR)/libshstk-trace.so'
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(PREFIX)/lib/shstk'
	ln -sfr '$(DESTDIR)$(LIBDIR)/$(TRACE_LIBRARY)' '$(DESTDIR)$(PYTHON_LINK)'
	@umask 022 && for template in $(PC_TEMPLATES); do \
	  $(call fill_in_package,$(PREFIX),$(LIBDIR),$(INCLUDEDIR)) $$template \
	    >'$(DESTDIR)$(LIBDIR)/pkgconfig/'$$(basename $$template .in) || exit; done

uninstall: ## remove what install put there
	$(call manifest,remove_files)
	$(call remove_files,,$(BINDIR),$(CC_LINKS))
	$(call remove_files,,$(DATADIR)/man/man1,$(CC_LINKS:=.1))
	$(call remove_files,,$(LIBDIR),libshstk.so libshstk-trace.so)
	$(call remove_files,,$(LIBDIR)/pkgconfig,$(PC_TEMPLATES:.in=))
	rm -f '$(DESTDIR)$(PYTHON_LINK)' $(CC_STAND_INS:%='$(DESTDIR)$(LIBDIR)/$(CC_FOLDER)/%')
	rm -rf $(foreach name,$(PYTHON_PACKAGES),'$(DESTDIR)$(PYTHONDIR)/$(name)/__pycache__')
	for folder in $(OWN_FOLDERS); do \
	  [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

# Tests.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/runtime_%: $(BUILD)/obj/tools/tests/unit/runtime_%.c.o $(BUILD)/libshstk.a
	@mkdir -p $(@D)
	$(LINK_READER) -lcmocka

$(BUILD)/unit/%: $(BUILD)/obj/tools/tests/unit/%.c.o $(BUILD)/obj/readers.a
	@mkdir -p $(@D)
	$(LINK_READER) -lcmocka $(ENGINE_LIBS)

.PRECIOUS: $(BUILD)/obj/tools/%.o
.PHONY: check cross units test test-arm test-install test-slow demo demo-vm bench lint dist deb
units: $(UNIT_TESTS)

# The architecture under test. Only the command line sets it: ARCH is a common name in environments.
HOST_ARCH := $(shell uname -m)
ARCH := $(HOST_ARCH)
CROSS := $(if $(filter-out $(HOST_ARCH),$(ARCH)),cross)

JOBS ?= $(shell nproc)
IN_PARALLEL = -s --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
RUN_PYTHON = SHSTK_ARCH=$(ARCH) SHSTK_BUILD='$(abspath $(BUILD))' PYTHONPATH=tests $(PYTHON)
PYTEST = $(RUN_PYTHON) -m pytest --numprocesses=$(JOBS) --maxprocesses=4 --dist=loadfile

# $(call prepare,JOB,TARGETS) installs the packages that JOB lacks, and only then builds.
define prepare
@tests/setup $1
@echo 'Building in $(BUILD)/'
+@$(MAKE) $(IN_PARALLEL) $2
endef

# The readers' libraries come from an unpacked Debian, the one that the Arm guest runs.
CROSS_GOALS ?= all units
cross: ## build everything for AArch64 in build/aarch64/, or only CROSS_GOALS
	+@root=$$(PYTHONPATH=tests $(PYTHON) -c 'import vm.arm_downloads as d; print(d.sysroot())') && \
	  $(MAKE) BUILD=$(BUILD)/aarch64 CC="aarch64-linux-gnu-gcc --sysroot=$$root" \
	    LAUNCHER_CC='$(CC)' $(CROSS_GOALS)

# The quicker files of each part. None of the tests that `check` takes from them needs an emulator.
CHECK_FILES := $(addprefix tests/,test_units.py test_layers.py install/test_abi.py library triage log \
  $(patsubst %,bt/test_%.py,causes damage gaps generated_names intact live recovered_reports stored_formats) \
  $(patsubst %,cc/test_%.py,launcher linking registers) \
  $(patsubst %,gdb/test_%.py,on_cores on_processes) \
  $(patsubst %,run/test_%.py,check launch) \
  $(patsubst %,runtime/test_%.py,enable registry report) \
  sampling/test_sample.py \
  $(patsubst %,soft/test_%.py,builds hooks) \
  $(patsubst %,symbolize/test_%.py,command_line log maps modules names))

check: ## run some tests of every part, in about two minutes and with no emulator
	$(call prepare,test,all units)
	$(PYTEST) -q -m 'not (hardware or recorded or slow)' $(CHECK_FILES) $(TESTS)

test: ## run the tests; TESTS=... passes arguments to pytest, and ARCH=aarch64 tests that
	$(call prepare,test $(CROSS),all units $(CROSS))
	$(PYTEST) $(TESTS)

test-arm: ## run the slow tests: all that apply to AArch64, by cross compilers and emulators
	+@$(MAKE) --no-print-directory test ARCH=aarch64 TESTS="-m '' $(TESTS)"

test-install: ## run the slow tests: packages, and the README, in bare Debian roots
	$(call prepare,test deb,all)
	$(PYTEST) -m slow tests/install $(TESTS)

test-slow: ## run the slow tests: real projects with shstk-cc, and Debian testing, Java and more in the guest
	$(call prepare,test slow,all)
	$(PYTEST) -m slow --ignore=tests/install $(TESTS)

demo: ## smash a stack, and show GDB's backtrace and ours
	$(call prepare,demo $(CROSS),all $(CROSS))
	@$(RUN_PYTHON) -m demo

demo-vm: ## the same with a hardware shadow stack, on an emulated CPU; ARCH=aarch64 picks that
	$(call prepare,vm $(CROSS),all $(CROSS))
	@$(RUN_PYTHON) -m demo --vm

bench: ## run the benchmarks; BENCH='capture ...' picks some
	$(call prepare,bench,all)
	@$(RUN_PYTHON) tests/bench/run_all.py $(BENCH)

lint: ## check formatting, and run the linters
	$(call prepare,lint,all)
	BUILD=$(BUILD) PYTHON=$(PYTHON) .ci/lint

# After a system-wide install GDB loads the extension as it starts, from its folder of start-up
# scripts. Otherwise, or with GDBINITDIR empty, the user is told which line does the same.

gdb_folder = $(shell gdb --configuration 2>/dev/null | sed -n 's/.*-gdbinit-dir=\([^ ]*\).*/\1/p')
GDBINITDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),$(or $(gdb_folder),/etc/gdb/gdbinit.d))
GDB_SCRIPT = $(PYTHONDIR)/shstk-gdb.py
GDB_LINK = $(DESTDIR)$(GDBINITDIR)/shstk.py

.PHONY: link-into-gdb unlink-from-gdb
install: link-into-gdb
uninstall: unlink-from-gdb

link-into-gdb: all
	@[ -n '$(GDBINITDIR)' ] && install -d '$(DESTDIR)$(GDBINITDIR)' && \
	  ln -sfv '$(GDB_SCRIPT)' '$(GDB_LINK)' || \
	  echo 'For info shstk-bt, add this line to ~/.gdbinit: source $(GDB_SCRIPT)'

unlink-from-gdb:
	[ "$$(readlink '$(GDB_LINK)')" != '$(GDB_SCRIPT)' ] || rm '$(GDB_LINK)'

# Releases.

DIST := shstk-$(VERSION)

dist: ## make a source tarball of the last commit, in build/
	@mkdir -p $(BUILD)
	git archive --prefix=$(DIST)/ -o $(BUILD)/$(DIST).tar.gz HEAD

deb: ## make Debian packages in build/deb/, and run lintian on them
	@tests/setup deb
	debian/build-packages '$(BUILD)/deb' $(DIST)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
