"""Footage and music from open archives and stock libraries."""

from openmontage.sources.archives import Archives
from openmontage.sources.errors import CapReached, FetchFailed
from openmontage.sources.hit import Found, Hit
from openmontage.sources.services import notices
from openmontage.sources.settings import SETTINGS_SCHEMA

__all__ = ["SETTINGS_SCHEMA", "Archives", "CapReached", "FetchFailed", "Found", "Hit", "notices"]
