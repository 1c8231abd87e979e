"""Calls agents that are code rather than a model with a skill."""
