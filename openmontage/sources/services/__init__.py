"""One module for each service: its requests, its replies and its rules."""

from collections.abc import Iterable

from openmontage.sources.services.commons import Commons
from openmontage.sources.services.internet_archive import InternetArchive
from openmontage.sources.services.nasa import Nasa
from openmontage.sources.services.openverse import Openverse
from openmontage.sources.services.pexels import Pexels
from openmontage.sources.services.pixabay import Pixabay
from openmontage.sources.services.service import Service

SERVICES: tuple[type[Service], ...] = (Commons, InternetArchive, Nasa, Pexels, Pixabay, Openverse)


def notices(sources: Iterable[str]) -> list[str]:
    """The lines that a film's credits must carry for the sources that it used."""
    used = set(sources)
    return [service.notice for service in SERVICES if service.name in used and service.notice]
