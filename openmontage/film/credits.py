"""The credits, as text that is ready to paste under a posted film."""

from openmontage.core.content import JsonObject


def credits_text(title: str, logline: str, assets: list[JsonObject], music: JsonObject | None) -> str:
    lines = [title, logline, "", "Footage", *dict.fromkeys(_credit(asset["origin"], asset) for asset in assets)]
    if music and music["source"] == "supplied":
        lines += ["", "Music", _credit(music["title"], music)]
    elif music:
        lines += ["", "Music", "- An original score, synthesised for this film"]
    return "\n".join(" ".join(line.split()) for line in lines) + "\n"


def _credit(name: str, work: JsonObject) -> str:
    by = f" by {work['author']}" if work["author"] else ""
    origin = f" ({work['origin']})" if work["origin"] != name else ""
    return f"- {name}{by}{origin}: {work['licence']}"
