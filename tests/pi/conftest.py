import os
import shutil

import pytest

from tests.pi.driver import Pi
from tests.pi.scripted_model import ScriptedModel
from tests.support import require


@pytest.fixture
def pi(node_modules, tmp_path, monkeypatch):
    """Real Pi with the extension installed. Its Sessions are subprocesses unless a test says otherwise."""
    require(shutil.which("pi"), "Pi (scripts/test-tools)")
    monkeypatch.setenv("TOOLKIT_ISOLATION", "process")
    for variable in [name for name in os.environ if name in ("TOOLKIT_PYTHON", "TOOLKIT_PROJECT")]:
        monkeypatch.delenv(variable)
    with ScriptedModel() as model, Pi(model, tmp_path) as made:
        yield made
