"""A plugin for tests. Its tools keep their own books in the project's folder, to hold the ledger against."""

import asyncio
import json
from decimal import Decimal

from openmontage.core.plugin import ArtifactType, Assignment, Check, Plugin, Tool, ToolError, ToolResult
from openmontage.host.children import child_process

ANYTHING = {"type": "object"}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


def _log(context, book, **entry):
    with (context.folder.parents[1] / f"{book}.jsonl").open("a") as file:
        file.write(json.dumps(entry) + "\n")


async def _buy(arguments, context):
    _log(context, "bought", key=context.idempotency_key, **arguments)
    return ToolResult({"bought": arguments["item"]}, Decimal(arguments.get("charge", arguments["usd"])))


async def _wait(arguments, context):
    """Keeps a child process until the project has a file called `go`."""
    async with child_process("sleep", "600") as child:
        _log(context, "children", pid=child.pid, key=context.idempotency_key)
        while not (arguments.get("briefly") or (context.folder.parents[1] / "go").exists()):
            await asyncio.sleep(0.01)
    return "waited"


async def _save(arguments, context):
    context.deliver(arguments["name"]).write_text("saved")
    return "saved"


async def _misbehave(arguments, context):
    match arguments["how"]:
        case "refuse":
            raise ToolError("Out of stock.", cost=Decimal("0.002"))
        case "crash":
            raise ZeroDivisionError("a bug")
        case "leak a cancellation":
            raise asyncio.CancelledError
        case "return a set":
            return {1}
    print("chatter")
    return "x" * 1_000_000


async def _assign(context):
    return Assignment(TEXT)


async def _print_sheet(draft, context):
    ink = context.settings.get("ink", "black")
    path = context.deliver("sheet.txt")
    path.write_text(f"{draft['text']} in {ink}")
    return {"text": draft["text"], "length": len(draft["text"]), "ink": ink, "path": str(path)}


def _polite(outputs, context):
    return [f"{name} is rude." for name, value in outputs.items() if "rude" in value["text"]]


PLUGIN = Plugin(
    "kit",
    tools=[
        Tool("buy", "Buys.", {**ANYTHING, "required": ["item", "usd"]}, _buy, lambda given: Decimal(given["usd"])),
        Tool("wait", "Waits.", ANYTHING, _wait, Decimal("0.01")),
        Tool("save", "Saves a file.", ANYTHING, _save),
        Tool("misbehave", "Misbehaves.", ANYTHING, _misbehave, Decimal("0.01")),
    ],
    artifact_types=[
        ArtifactType("sheet", TEXT, _assign, _print_sheet, lambda sheet: f"A sheet: {sheet['text']}", ("path",))
    ],
    checks=[Check("polite", _polite)],
    settings_schema={"type": "object", "properties": {"ink": {"type": "string"}}},
)
