project('app', 'c', 'cpp', default_options: ['buildtype=debugoptimized'])

shared = shared_library('library', 'library.cc')
archive = static_library('archive', 'archive.c', link_with: shared)
shared_module('plugin', 'plugin.c', name_prefix: '')
executable('app', 'main.c', link_with: archive)
