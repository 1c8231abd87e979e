"""Runs productions described in YAML. The Python API is `openmontage.api`."""
