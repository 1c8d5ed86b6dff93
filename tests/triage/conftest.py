from support.crash_fixture import crashes  # noqa: F401
from support.native_cores import dump  # noqa: F401
