"""One search over whatever a run draws on: names and sidecars, pictures, or the archives."""

from openmontage.core.errors import RunFailure
from openmontage.core.plugin import Context
from openmontage.film import archive, sight, vision
from openmontage.film.material import Material
from openmontage.film.search import Search
from openmontage.film.settings import ffmpeg_of


async def search_for(queries: list[str], context: Context) -> Search:
    """A search that is ready for these queries."""
    material = Material.of(context)
    subjects = {shot.description for shot in material.shots}
    # A query that names a shot exactly has its answer already.
    open_queries = [query for query in dict.fromkeys(queries) if query not in subjects]
    if material.from_archives:
        shots = {shot.shot_id: shot for shot in await archive.shots_for(open_queries, context) + material.shots}
        return Search(list(shots.values()))
    if not material.seen:
        return Search(material.shots)
    if not vision.is_on(context.settings):
        message = f"This run finds shots by sight, and vision is now off or not installed. {vision.HOW_TO_GET}"
        raise RunFailure(message, code="missing_extra")
    ffmpeg = ffmpeg_of(context.settings)
    return Search(material.shots, await sight.sightings(ffmpeg, material.shots, open_queries, context.progress))
