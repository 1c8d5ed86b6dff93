# libtool links a C++ library with -nostdlib, and with what it saw the compiler pass to the linker.
lib_LTLIBRARIES = liblibrary.la plugin.la
liblibrary_la_SOURCES = library.cc
liblibrary_la_LDFLAGS = -avoid-version -export-symbols-regex '^in_'
plugin_la_SOURCES = plugin.c
plugin_la_LDFLAGS = -avoid-version -module

noinst_LTLIBRARIES = libarchive.la
libarchive_la_SOURCES = archive.c

bin_PROGRAMS = app
app_SOURCES = main.c
app_LDADD = libarchive.la liblibrary.la
