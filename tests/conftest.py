import shutil
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real speech and language models that may lie beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the speech data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def kaldi():
    """The folder that holds Kaldi's programs."""
    program = shutil.which("gmm-latgen-faster")
    if program is None:
        pytest.skip("needs Kaldi: gmm-latgen-faster is not on PATH")
    return Path(program).parent
