import os

import pytest

pytest.register_assert_rewrite("support")

os.environ["DEBUGINFOD_URLS"] = ""
