"""A model's side of a run, for `WireServer`. It answers by what it is asked, so a resume meets the same model."""

import json
import re
from dataclasses import dataclass

from tests.wire import Reply, Request


@dataclass
class Turn:
    request: Request

    @property
    def messages(self):
        return self.request.body["messages"]

    @property
    def task(self):
        content = next(message["content"] for message in self.messages if message["role"] == "user")
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def stage(self):
        return re.search(r'the stage "([^"]+)"', self.task)[1]

    @property
    def is_review(self):
        return "verdict" in self.request.tools

    @property
    def is_revision(self):
        return "Your earlier draft was not accepted" in self.task

    @property
    def results(self):
        """What the tools have returned in this attempt, as text."""
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def notes(self):
        section = self.task.partition("Follow these notes above all else:\n")[2].partition("\n\n")[0]
        return [line.removeprefix("- ") for line in section.splitlines()]

    def data(self, name):
        found = re.search(rf'<data name="{name}">(.*?)</data>', self.task)
        return json.loads(found[1]) if found else None

    def submit(self, text):
        return call("submit", **{name: {"text": text} for name in self.request.tools["submit"]["properties"]})


def call(tool, /, **arguments):
    return Reply(calls=[(tool, arguments)])


def verdict(decision, reason=None, to=None):
    findings = [{"severity": "critical", "message": reason}] if reason else []
    return call("verdict", decision=decision, findings=findings, send_back_to=to)


def obliging(turn):
    """Passes every review. Its drafts show their inputs and notes, so a change upstream can be seen downstream."""
    if turn.is_review:
        return verdict("pass")
    inputs = [turn.data(name)["text"] for name in re.findall(r'<data name="(\w+_out)">', turn.task)]
    return turn.submit(f"{turn.stage}({', '.join(inputs + turn.notes)})")


def using(*calls):
    """A director that makes these (tool, arguments) calls, one a turn, wherever it is offered them."""

    def script(turn):
        done = len(turn.results)
        if done < len(calls) and calls[done][0] in turn.request.tools:
            return Reply(calls=[calls[done]])
        return obliging(turn)

    return script


def buying(count, usd="0.01"):
    return using(*(("buy", {"item": f"item {n}", "usd": usd}) for n in range(1, count + 1)))
