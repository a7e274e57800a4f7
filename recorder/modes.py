"""A session's modes. ACP has two forms of them: `modes`, and a config option of the category `mode`."""

from typing import NamedTuple

from ..hosts.fields import label, mapping, mappings
lazy from ..model.saved import Json


class Modes(NamedTuple):
    current: str
    offered: list[str]
    # The id of the config option, or None for the older form.
    option: str | None = None

    def request_for(self, session: str, mode: str) -> tuple[str, Json]:
        """The method that sets the mode, and its parameters."""
        if self.option is None:
            return "session/set_mode", {"sessionId": session, "modeId": mode}
        return "session/set_config_option", {"sessionId": session, "configId": self.option, "value": mode}


def modes_of(opened: Json) -> Modes:
    """From the result of `session/new`. An agent that has both forms keeps them in step."""
    older = mapping(opened.get("modes"))
    if offered := [label(mode.get("id")) for mode in mappings(older.get("availableModes"))]:
        return Modes(label(older.get("currentModeId")), offered)
    # The category is optional.
    for key in ("category", "id"):
        for option in mappings(opened.get("configOptions")):
            if option.get(key) == "mode":
                return Modes(label(option.get("currentValue")), _values(option), label(option.get("id")))
    return Modes("", [])


def _values(option: Json) -> list[str]:
    """An option lists its choices, or groups that list them."""
    values = []
    for choice in mappings(option.get("options")):
        values += [label(member.get("value")) for member in mappings(choice.get("options", [choice]))]
    return values
