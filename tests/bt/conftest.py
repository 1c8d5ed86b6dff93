from support.crash_fixture import crashes  # noqa: F401
from support.jit import built_chain  # noqa: F401
from support.unshadowed import unshadowed  # noqa: F401
