import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PROVIDER_VARIABLE = re.compile(r"(ANTHROPIC|OPENAI|GOOGLE|GEMINI|OPENROUTER|OLLAMA)_.*|.*_API_KEY|HF_TOKEN")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test can find a real key, or touch the user's cache."""
    for name in filter(PROVIDER_VARIABLE.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENMONTAGE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def test_data():
    """A folder of real media and recorded replies, which the repository does not carry."""
    folder = os.environ.get("OPENMONTAGE_TEST_DATA")
    if not folder:
        pytest.skip("OPENMONTAGE_TEST_DATA does not name a folder of real media")
    return Path(folder)
