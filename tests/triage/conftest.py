from support.crash_fixture import crashes  # noqa: F401
