# The runtime. Its sources are compiled twice: the shared library interposes on libc, and the
# static one is reached through the linker's --wrap.

RUN_SOURCES := $(call sources,runtime/run)
RUNTIME_SOURCES := $(filter-out $(RUN_SOURCES) runtime/hooks/%,$(call sources,runtime))
HOOK_LIBRARIES := $(BUILD)/libshstk-soft.a $(BUILD)/libshstk-soft-clang.a
PACKAGES := shstk shstk-soft shstk-soft-clang

# These follow CFLAGS, for the runtime must not be instrumented, nor optimized across its wrappers.
RUNTIME_FLAGS = -fcf-protection=full -ftls-model=initial-exec -fasynchronous-unwind-tables \
  -fno-lto -fno-sanitize=all $(if $(filter $(CALLED_BY_HOOKS),$<),-mgeneral-regs-only -fno-builtin)
# These run with the program's vector registers live.
CALLED_BY_HOOKS := $(addprefix runtime/,soft/%.c pool.c system.c thread.c unwind/calls.c)

$(BUILD)/obj/shared/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -DSHSTK_SHARED -c $< -o $@

$(BUILD)/obj/static/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -c $< -o $@

# libgcc is linked in, for where libgcc_s lacks the SHSTK mark it would stop glibc from enabling.
$(BUILD)/libshstk.so.$(ABI): $(call objects,shared,$(RUNTIME_SOURCES)) runtime/libshstk.map
	$(CC) $(CFLAGS) $(LDFLAGS) $(RUNTIME_FLAGS) -shared -static-libgcc \
	  -Wl,-soname,$(@F),-z,now,-z,nodelete,-z,shstk,-z,defs \
	  -Wl,--version-script=runtime/libshstk.map $(filter %.o,$^) -o $@

$(BUILD)/libshstk.so: $(BUILD)/libshstk.so.$(ABI)
	ln -sf $(<F) $@

$(BUILD)/libshstk.a: $(call objects,static,$(RUNTIME_SOURCES))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libshstk-soft.a: $(call objects,static,$(addprefix runtime/hooks/,gcc.S gcc_static.S exception.c))
$(BUILD)/libshstk-soft-clang.a: $(call objects,static,runtime/hooks/clang.S runtime/hooks/exception.c)
$(HOOK_LIBRARIES):
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/shstk.h: runtime/abi/shstk.h
	install -D -m 644 $< $@

$(BUILD)/shstk/registry.h: runtime/abi/registry.h
	install -D -m 644 $< $@

FLAG_FILES := $(addprefix runtime/pkgconfig/,gcc.flags gcc.specs clang.flags)
$(FLAG_FILES:runtime/pkgconfig/%=$(BUILD)/shstk/%): $(BUILD)/shstk/%: runtime/pkgconfig/%
	install -D -m 644 $< $@

# $(call wrap_flags,FILES): a command that prints --wrap=NAME,... for the wrappers in object files.
wrap_flags = $(NM) --defined-only $1 | sed -n 's/.* T __wrap_/--wrap=/p' | sort | paste -sd,
FLOW_OBJECTS := $(call objects,static,$(wildcard runtime/flow/*_entry.S) runtime/flow/clone.c)
WRAP_EXCEPTIONS := --wrap=__gxx_personality_v0,-u,__wrap___gxx_personality_v0,-u,__cxa_call_unexpected

# $(call fill_in_package,PREFIX,LIBDIR,INCLUDEDIR): a filter that turns a template into a .pc file.
# Programs get a run path, unless the loader searches LIBDIR anyway.
fill_in_package = sed -e 's|@VERSION@|$(VERSION)|' \
  -e 's|@FOLDERS@|prefix=$(call pc_path,$1)\nlibdir=$(call pc_path,$2)\nincludedir=$(call pc_path,$3)|' \
  -e 's|@RPATH@|$(if $(filter $(SYSTEM_LIBDIRS),$2),,-Wl$(comma)-rpath$(comma)$${libdir})|' \
  -e "s|@WRAP_ALL@|$$($(call wrap_flags,$(BUILD)/libshstk.a))|" \
  -e "s|@WRAP_FLOW@|$$($(call wrap_flags,$(FLOW_OBJECTS))),$(WRAP_EXCEPTIONS)|"
SYSTEM_LIBDIRS := /usr/lib /usr/lib64 /usr/lib/x86_64-linux-gnu
comma := ,
space := $() $()
pc_path = $(subst $(space),\\ ,$(subst &,\&,$1))

# With PKG_CONFIG_PATH=build/pkgconfig, programs can be built against the checkout.
$(BUILD)/pkgconfig/%.pc: runtime/pkgconfig/%.pc.in $(BUILD)/libshstk.a $(HOOK_LIBRARIES)
	@mkdir -p $(@D)
	@$(call fill_in_package,$(abspath $(BUILD)),$(abspath $(BUILD)),$(abspath $(BUILD))) $< >$@

.PHONY: runtime
runtime: ## build only the runtime, which needs no library but libc
runtime: $(addprefix $(BUILD)/,libshstk.so libshstk.a shstk.h shstk/registry.h) $(HOOK_LIBRARIES)
runtime: $(PACKAGES:%=$(BUILD)/pkgconfig/%.pc) $(FLAG_FILES:runtime/pkgconfig/%=$(BUILD)/shstk/%)

$(BUILD)/shstk-run: $(call objects,tools,$(RUN_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@
