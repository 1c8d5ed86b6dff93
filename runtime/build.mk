# The runtime. Its sources are compiled twice: the shared library interposes on libc, and the
# static one is reached through the linker's --wrap.

# $(call arch_of,COMPILER) and $(call libc_of,COMPILER). Headers that work, and are not glibc's, are
# taken for musl's.
arch_of = $(firstword $(subst -, ,$(shell $1 -dumpmachine 2>/dev/null)))
macros_of = $(shell macros=$$($1 -E -dM -include features.h -xc /dev/null 2>/dev/null) && \
  echo "$$macros" || echo __GLIBC__)
libc_of = $(if $(filter __GLIBC__,$(call macros_of,$1)),glibc,musl)

RUNTIME_ARCH := $(call arch_of,$(CC))
ARCH_FOLDER := runtime/lib/arch/$(RUNTIME_ARCH)
PORTS := $(patsubst runtime/lib/arch/%/arch.mk,%,$(wildcard runtime/lib/arch/*/arch.mk))
# arch.mk replaces this. Without one, only the targets that need the runtime fail.
ARCH_FLAGS = $(error the runtime has no port to "$(RUNTIME_ARCH)", which is what $(CC) -dumpmachine \
  names; there are ports to: $(PORTS))
-include $(ARCH_FOLDER)/arch.mk

LIBC := $(call libc_of,$(CC))
LIBC_FOLDER := runtime/lib/libc/$(LIBC)
include $(LIBC_FOLDER)/libc.mk

# $(call program_sources,NAME): a program's own files, with those for this architecture.
program_sources = $(wildcard runtime/$1/*.c runtime/$1/$(RUNTIME_ARCH)/*.c) \
  $(addprefix common/,array.c complain.c program.c text.c)
RUN_SOURCES := $(call program_sources,run) $(wildcard $(ARCH_FOLDER)/probe.c) \
  $(addprefix runtime/lib/,elf/reader.c sys/filter.c sys/peek.c sys/system.c)
CC_SOURCES := $(call program_sources,cc) $(call sources,runtime/cc/as)
PLUGIN_SOURCES := $(call sources,runtime/cc/plugin)
# These are linked into each instrumented module.
MODULE_SOURCES := $(call sources,$(ARCH_FOLDER)/hooks) runtime/lib/hooks/exception.c
RUNTIME_SOURCES := $(filter-out $(MODULE_SOURCES) $(LEFT_OUT), \
  $(filter-out runtime/lib/arch/% runtime/lib/libc/%,$(call sources,runtime/lib)) \
  $(wildcard runtime/lib/arch/*.c) $(call sources,$(ARCH_FOLDER)) $(call sources,$(LIBC_FOLDER))) common/maps.c
HOOK_LIBRARIES := $(addprefix $(BUILD)/,libshstk-cc.a libshstk-cc-static.a libshstk-cc-idle.a)

# These follow CFLAGS, for the runtime must not be instrumented, nor optimized across its wrappers.
RUNTIME_FLAGS = $(ARCH_FLAGS) $(LIBC_FLAGS) -fasynchronous-unwind-tables \
  -fno-lto -fno-sanitize=all $(if $(filter $(CALLED_BY_HOOKS),$<),$(NO_VECTORS))
NO_VECTORS := $(ARCH_NO_VECTORS) -fno-builtin -DSHSTK_NO_VECTORS
# These run with the program's vector registers live. tests/soft/test_hooks.py checks the list.
CALLED_BY_HOOKS := $(addprefix $(ARCH_FOLDER)/,$(ARCH_CALLED_BY_HOOKS)) $(addprefix runtime/lib/, \
  hooks/enter.c hooks/exit.c hooks/grow.c hooks/mismatch.c \
  stacks/sharers.c stacks/soft_%.c stacks/thread.c sys/filter.c sys/pool.c sys/system.c unwind/calls.c)

$(BUILD)/obj/shared/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -DSHSTK_SHARED -c $< -o $@

$(BUILD)/obj/static/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -c $< -o $@

# libgcc is linked in, for where libgcc_s lacks the GNU property for CET it would stop glibc from enabling.
$(BUILD)/$(RUNTIME_LIBRARY): $(call objects,shared,$(RUNTIME_SOURCES)) $(LIBC_FOLDER)/libshstk.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(RUNTIME_FLAGS) -shared -static-libgcc \
	  -Wl,-soname,$(@F),-z,now,-z,nodelete,-z,defs $(ARCH_LINK_FLAGS) $(LIBC_LINK_FLAGS) \
	  -Wl,--version-script=$(LIBC_FOLDER)/libshstk.map $(filter %.o,$^) -o $@

$(BUILD)/libshstk.so: $(BUILD)/$(RUNTIME_LIBRARY)
	ln -sf $(<F) $@

BACKTRACE_OBJECTS := $(call objects,shared,$(call sources,runtime/backtrace))
$(BACKTRACE_OBJECTS): RUNTIME_FLAGS += -O2 -foptimize-sibling-calls
$(BUILD)/libshstk-backtrace.so: $(BACKTRACE_OBJECTS) $(BUILD)/$(RUNTIME_LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $(RUNTIME_FLAGS) -shared -Wl,-soname,$(@F),-z,now,-z,defs,-rpath,'$$ORIGIN' \
	  $(ARCH_LINK_FLAGS) $(LIBC_LINK_FLAGS) $^ -o $@

$(BUILD)/libshstk.a: $(call objects,static,$(RUNTIME_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libshstk-cc.a: $(call objects,static,$(ARCH_FOLDER)/hooks/dynamic.S runtime/lib/hooks/exception.c)
$(BUILD)/libshstk-cc-static.a: $(call objects,static,$(ARCH_FOLDER)/hooks/static.S runtime/lib/hooks/exception.c)
$(BUILD)/libshstk-cc-idle.a: $(call objects,static,$(ARCH_FOLDER)/hooks/idle.S)
$(HOOK_LIBRARIES):
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/shstk.h: runtime/abi/shstk.h
	install -D -m 644 $< $@

$(BUILD)/shstk/registry.h: runtime/abi/registry.h
	install -D -m 644 $< $@

# A command that prints --wrap=NAME,... for the static library's wrappers.
WRAP_FLAGS = $(NM) --defined-only $(BUILD)/libshstk.a | sed -n 's/.* W __wrap_/--wrap=/p' | sort | paste -sd,

# $(call fill_in_package,PREFIX,LIBDIR,INCLUDEDIR): a filter that turns a template into a .pc file.
# Programs get a run path, unless the loader searches LIBDIR anyway.
fill_in_package = sed -e 's|@VERSION@|$(VERSION)|' \
  -e 's|@FOLDERS@|prefix=$(call pc_path,$1)\nlibdir=$(call pc_path,$2)\nincludedir=$(call pc_path,$3)|' \
  -e 's|@RPATH@|$(if $(filter $(SYSTEM_LIBDIRS),$2),,-Wl$(comma)-rpath$(comma)$${libdir})|' \
  -e "s|@WRAP_ALL@|$$($(WRAP_FLAGS))|"
SYSTEM_LIBDIRS := /usr/lib /usr/lib64 /usr/lib/$(RUNTIME_ARCH)-linux-gnu
comma := ,
pc_path = $(subst $(space),\\ ,$(subst &,\&,$1))

# With PKG_CONFIG_PATH=build/pkgconfig, programs can be built against the checkout.
$(BUILD)/pkgconfig/shstk.pc: runtime/lib/shstk.pc.in $(BUILD)/libshstk.a
	@mkdir -p $(@D)
	@$(call fill_in_package,$(abspath $(BUILD)),$(abspath $(BUILD)),$(abspath $(BUILD))) $< >$@

.PHONY: runtime
runtime: ## build only the runtime and shstk-run, which need no library but libc
runtime: $(addprefix $(BUILD)/,libshstk.so libshstk.a shstk.h shstk/registry.h shstk-run) $(HOOK_LIBRARIES)
runtime: $(BUILD)/libshstk-backtrace.so $(BUILD)/pkgconfig/shstk.pc

# What shstk-cc offers to a compiler. ccache tells versions apart by this folder's name.
CC_FOLDER := shstk/cc-$(VERSION)
CC_STAND_INS := as link/ld link/ld.lld
CC_FILES := $(addprefix $(BUILD)/$(CC_FOLDER)/,$(CC_STAND_INS) link/plugin.so include/shstk.h \
  include/shstk/registry.h)

$(CC_STAND_INS:%=$(BUILD)/$(CC_FOLDER)/%): | $(BUILD)/shstk-cc
	@mkdir -p $(@D)
	ln -sfr $(BUILD)/shstk-cc $@

$(BUILD)/$(CC_FOLDER)/include/%: $(BUILD)/%
	install -D -m 644 $< $@

$(BUILD)/obj/cc_settings.h: $(BUILD)/libshstk.a runtime/build.mk
	printf '#define %s "%s"\n' SYSTEM_LIBDIRS '$(SYSTEM_LIBDIRS)' TOOLS_FOLDER $(CC_FOLDER) \
	  SHARED_LIBRARY $(RUNTIME_LIBRARY) RUNTIME_ARCH $(RUNTIME_ARCH) PORTS '$(PORTS)' \
	  RUNTIME_LIBC $(LIBC) MUSL_FOLDER $(MUSL_FOLDER) MUSL_LIBRARY $(MUSL_LIBRARY) \
	  WRAP_ALL "$$($(WRAP_FLAGS))" >$@
$(call objects,launcher,$(addprefix runtime/cc/,flags.c installation.c main.c)): $(BUILD)/obj/cc_settings.h

# CMake looks for these beside shstk-cc.
CC_LINKS := shstk-gcc-ar shstk-gcc-ranlib shstk-llvm-ar shstk-llvm-ranlib
$(CC_LINKS:%=$(BUILD)/%): | $(BUILD)/shstk-cc
	ln -sf shstk-cc $@

$(BUILD)/shstk-run: $(call objects,tools,$(RUN_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

# shstk-cc runs where the compiler runs. In a cross build, this machine's compiler
# as LAUNCHER_CC gives a shstk-cc that runs here and goes in front of the cross compiler.
LAUNCHER_CC ?= $(CC)

.PHONY: shstk-cc
shstk-cc: ## build only the runtime and shstk-cc; for a cross compiler, add LAUNCHER_CC=cc
shstk-cc: runtime $(addprefix $(BUILD)/,shstk-cc $(CC_LINKS)) $(CC_FILES)

$(BUILD)/obj/launcher/%.o: % $(SETTINGS_STAMP)
	@mkdir -p $(@D)
	$(LAUNCHER_CC) $(COMPILE_FLAGS) $(TOOL_SETTINGS) -I$(BUILD)/obj -c $< -o $@

$(BUILD)/shstk-cc: $(call objects,launcher,$(CC_SOURCES))
	$(LAUNCHER_CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

# The linker loads this, so it can have no sanitizer.
$(call objects,launcher,$(PLUGIN_SOURCES)): COMPILE_FLAGS += -fno-sanitize=all
$(BUILD)/$(CC_FOLDER)/link/plugin.so: $(call objects,launcher,$(PLUGIN_SOURCES))
	@mkdir -p $(@D)
	$(LAUNCHER_CC) $(CFLAGS) $(LDFLAGS) -fno-sanitize=all -shared $^ -o $@

include runtime/musl.mk
