"""One open turn of a transcript, and how far it has got.

    TENTATIVE --reply--+
    ASKED -----reply---+--> WORKING <--> ANSWERED --a Stop hook objects--> BLOCKED --reply--> ...

A tentative turn is a slash command, a shell line or a note of the host's. Only a reply makes it a turn.
"""

from ...model.draft import PARTLY_METERED
from ...model.text import fingerprint
from ..fields import label, string
from ..parser import OpenTurn
from .message import Message
from .tools import call_steps, result_step
lazy from ...model.saved import Json

TENTATIVE, ASKED, WORKING, ANSWERED, BLOCKED = "tentative", "asked", "working", "answered", "blocked"

_REMEMBERED_INPUTS = 16


class ClaudeTurn(OpenTurn):
    SAVED = (
        *OpenTurn.SAVED,
        *("phase", "is_side", "prompt_id", "follows", "anchor", "replied_at", "message"),
        *("is_objected", "answer_is_fixed", "result_is_final", "closes_after", "undoes", "typed"),
        *("is_forked_skill", "began_with_note", "stated_branch"),
    )

    def __init__(self, key: str = "", id: str = "", started_at: int | None = None) -> None:
        super().__init__(key, id, started_at)
        self.phase = TENTATIVE
        self.visible = False
        # Whether it is a sub-agent's.
        self.is_side = False
        # Whether a skill answers it from a sub-agent, and whether Claude wrote its prompt by itself.
        self.is_forked_skill = self.began_with_note = False
        self.prompt_id = ""
        self.stated_branch = ""
        # The turn that it follows, and the row of that turn which its prompt names as its parent.
        self.follows = self.anchor = ""
        self.replied_at: int | None = None
        self.message = Message()
        # Whether a Stop hook has objected, and the summary of that Stop is still to come.
        self.is_objected = False
        # Whether a tool delivered the answer, so that later words do not replace it.
        self.answer_is_fixed = False
        # Whether the host marked a tool's result as the end of the turn.
        self.result_is_final = False
        # The closing record has come, but not yet this row that it names as its parent.
        self.closes_after = ""
        # Prompts with no reply that this one may have replaced. Another terminal may yet answer them.
        self.undoes: list[str] = []
        # Fingerprints of the input since the model last spoke, which Claude may record twice.
        self.typed: list[int] = []

    @property
    def has_final_answer(self) -> bool:
        spoke_last = (
            self.phase in (ANSWERED, BLOCKED) and self.message.has_text and not self.message.calls_tool
        )
        return spoke_last or self.result_is_final or bool(self.closes_after)

    @property
    def may_stop(self) -> bool:
        """A call can end a turn, as with --json-schema. The answer comes only with its result."""
        return not self.message.calls_tool or self.message.has_results

    @property
    def may_edit_yet(self) -> bool:
        return self.status == "open" or (self.status == "interrupted" and self.guessed)

    def take_reply(self, row: Json, blocks: list[Json], at: int | None, row_id: str) -> None:
        """Add an `assistant` row. `row_id` is unique across threads."""
        if not self.message.includes(row, blocks):
            # A message that the token limit cut off goes on in the next.
            goes_on = (
                self.message.has_text and self.message.stop_reason == "max_tokens" and self.phase == ANSWERED
            )
            self.check_usage()
            self.message, self.typed, self.result_is_final = Message(row, row_id), [], False
            self.message.has_text = goes_on
        message = self.message
        self.requests += message.requests(row["message"], at)
        aborted = row.get("isAbortedMidStream") is True
        for index, block in enumerate(blocks):
            self._take_block(block, f"{self.last_reply}:{index}", at, aborted)
        self.stop_reason, self.replied_at, self.is_objected = message.stop_reason or None, at, False
        working = aborted or message.calls_tool or message.stop_reason in ("tool_use", "pause_turn")
        self.phase = WORKING if working else ANSWERED

    def _take_block(self, block: Json, id: str, at: int | None, aborted: bool) -> None:
        kind, message = block.get("type"), self.message
        if kind == "text" and (text := string(block.get("text"))):
            self.steps.append({"type": "message", "id": id, "text": text})
            message.characters += len(text)
            if not aborted and (message.has_text or not text.isspace()):
                if not self.answer_is_fixed:
                    self.say(text, goes_on=message.has_text)
                message.has_text = True
        elif kind == "thinking" and (text := string(block.get("thinking"))):
            self.steps.append({"type": "thought", "id": id, "text": text})
            message.characters += len(text)
        elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
            self.steps += (steps := call_steps(block, at))
            message.calls_tool |= kind == "tool_use"
            message.characters += sum(
                len(key) + len(string(value)) for key, value in steps[0]["input"].items()
            )
        elif "tool_use_id" in block:
            self.steps.append(result_step(block, at))

    def note_branch(self, row: Json) -> None:
        """Rows go on naming the old branch for a while after a checkout, so only a change is news."""
        if (branch := label(row.get("gitBranch"))) not in ("", "HEAD", self.stated_branch):
            self.branch = self.stated_branch = branch

    def deliver(self, answer: str) -> None:
        """The answer came through a tool."""
        self.say(answer)
        self.answer_is_fixed = True

    def add_input(self, text: str) -> None:
        """Words that came with a tool's result. Each of several refused calls repeats them."""
        if (mark := fingerprint(text)) not in self.typed:
            self.typed = [*self.typed[1 - _REMEMBERED_INPUTS :], mark]
            self.ask(text)

    def object(self) -> None:
        """A Stop hook has sent the model back to work."""
        self.is_objected, self.answer_is_fixed = True, False
        if self.phase != TENTATIVE:
            self.phase = BLOCKED

    def check_usage(self) -> None:
        """Call it when the latest message is over."""
        if self.message.is_understated:
            self.metered = PARTLY_METERED
