from support.crash_fixture import crashes  # noqa: F401
from support.unshadowed import unshadowed  # noqa: F401
