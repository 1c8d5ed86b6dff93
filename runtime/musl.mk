# A second runtime, for musl-gcc on a system whose own C library is glibc. shstk-cc looks for it in
# MUSL_FOLDER under the libraries' folder. Nothing else depends on it, so where it cannot be built,
# the rest is built and installed all the same.

# An empty MUSL_CC leaves it out.
MUSL_CC ?= $(if $(filter-out $(LAUNCHER_CC),$(CC)),$(RUNTIME_ARCH)-linux-)musl-gcc
MUSL_CFLAGS ?= $(CFLAGS)

MUSL_FOLDER := shstk/musl
MUSL_BUILD := $(BUILD)/$(MUSL_FOLDER)
MUSL_LIBRARY := libshstk-musl.so.$(ABI)
MUSL_FILES := $(MUSL_LIBRARY) libshstk.a $(notdir $(HOOK_LIBRARIES)) wrap-flags

ifeq ($(LIBC),glibc)
HAS_MUSL_CC := $(and $(MUSL_CC),$(filter musl,$(call libc_of,$(MUSL_CC))), \
  $(filter $(RUNTIME_ARCH),$(call arch_of,$(MUSL_CC))))
endif

.PHONY: musl-runtime musl-files install-musl uninstall-musl
shstk-cc: musl-runtime

# CPPFLAGS and LDFLAGS may name folders of glibc's. wrap-flags is made last, and is there only if
# all the rest is up to date.
musl-runtime:
ifneq ($(HAS_MUSL_CC),)
	+@$(MAKE) --no-print-directory BUILD='$(MUSL_BUILD)' CC='$(MUSL_CC)' CFLAGS='$(MUSL_CFLAGS)' \
	  CPPFLAGS= LDFLAGS= musl-files || { rm -f '$(MUSL_BUILD)/wrap-flags'; \
	  echo 'The runtime for musl is left out, as $(MUSL_CC) cannot build it. The rest is unaffected.'; }
endif

musl-files: $(BUILD)/wrap-flags
	@:

$(BUILD)/wrap-flags: $(addprefix $(BUILD)/,libshstk.so libshstk.a) $(HOOK_LIBRARIES)
	printf %s "$$($(WRAP_FLAGS))" >$@

install: install-musl
uninstall: uninstall-musl

# This takes what has been built, for `sudo make install` may not have musl-gcc on its PATH.
install-musl: all
	[ -z '$(MUSL_CC)' ] || [ ! -f '$(MUSL_BUILD)/wrap-flags' ] || { \
	  install -D -m 644 -t '$(DESTDIR)$(LIBDIR)/$(MUSL_FOLDER)' $(MUSL_FILES:%=$(MUSL_BUILD)/%) && \
	  ln -sf $(MUSL_LIBRARY) '$(DESTDIR)$(LIBDIR)/$(MUSL_FOLDER)/libshstk.so'; }

uninstall-musl:
	$(call remove_files,,$(LIBDIR)/$(MUSL_FOLDER),$(MUSL_FILES) libshstk.so)
