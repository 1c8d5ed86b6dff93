"""Source this file in GDB to get `info shstk-bt` and `set shstk-unwind`."""


def _load_shstk() -> None:
    # Everything stays local, since GDB runs every script in one namespace.
    import importlib.util
    import os
    import sys

    if "shstk" in sys.modules:
        return
    # When one script sources another, GDB leaves __file__ naming the outer one.
    folder = os.path.dirname(os.path.realpath(sys._getframe().f_code.co_filename))
    spec = importlib.util.spec_from_file_location("shstk", f"{folder}/shstk/__init__.py")
    assert spec and spec.loader
    sys.modules["shstk"] = package = importlib.util.module_from_spec(spec)
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(package)
    finally:
        sys.dont_write_bytecode = before
    package.install()


_load_shstk()
del _load_shstk
