"""Imported once by the process that `tests.launcher` forks from. It runs a stage, to load all that a run loads."""

import gc
import tempfile
from pathlib import Path

from tests.lab import Lab, stage

with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
    lab.pipeline(stage("a", checks=[{"expr": "true", "message": "Never."}]), plugins=[])
    lab.cli("run", "p")
gc.freeze()
