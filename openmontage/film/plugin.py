"""The film plugin, as its entry point offers it to the engine."""

from openmontage.core.plugin import Plugin
from openmontage.film import asset_manifest, brief, edit_decisions, render_report, scene_plan, settings
from openmontage.film.inventory import SEARCH_FOOTAGE
from openmontage.film.preparation import diagnose, prepare

PLUGIN = Plugin(
    "film",
    tools=[SEARCH_FOOTAGE],
    artifact_types=[brief.TYPE, scene_plan.TYPE, asset_manifest.TYPE, edit_decisions.TYPE, render_report.TYPE],
    checks=[*brief.CHECKS, *scene_plan.CHECKS, *asset_manifest.CHECKS],
    settings_schema=settings.SCHEMA,
    prepare=prepare,
    diagnose=diagnose,
)
