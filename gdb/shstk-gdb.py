"""Source this file in GDB to get `info shstk-bt`, `set shstk-unwind` and `shstk-watch`."""


def _load_shstk() -> None:
    # Everything stays local, since GDB runs every script in one namespace.
    import importlib.util
    import os
    import sys

    def load(name: str, folder: str) -> None:
        spec = importlib.util.spec_from_file_location(name, f"{folder}/{name}/__init__.py")
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])

    # The first copy to be sourced stays.
    if "shstk_gdb" in sys.modules:
        return
    # When one script sources another, GDB leaves __file__ naming the outer one.
    here = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    in_checkout = os.path.join(os.path.dirname(here), "coredump", "python")
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        if "shstk" not in sys.modules:
            load("shstk", in_checkout if os.path.isdir(in_checkout) else here)
        load("shstk_gdb", here)
    finally:
        sys.dont_write_bytecode = before
    sys.modules["shstk_gdb"].install()


_load_shstk()
del _load_shstk
