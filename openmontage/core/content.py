"""JSON values and their content hashes."""

import hashlib
import json
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def content_hash(value: Json) -> str:
    """Equal for equal values, whatever the order of their keys."""
    return hashlib.sha256(_CANONICAL.encode(value).encode()).hexdigest()


def quoted(name: str, value: Json) -> str:
    """A value as it stands in a prompt, where it must stay data."""
    # JSON may spell "<" as an escape, and then nothing inside can close the tag.
    text = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c").encode(errors="backslashreplace").decode()
    return f'<data name="{name}">{text}</data>'
