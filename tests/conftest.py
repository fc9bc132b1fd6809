import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    if not os.environ.get("VTBENCH_REFERENCE"):
        pytest.skip("VTBENCH_REFERENCE is not set")
    return Path(os.environ["VTBENCH_REFERENCE"]).resolve()
