"""State that outlives the process, in a checkpoint."""

lazy from typing import Any

type Json = dict[str, Any]


class Saved:
    """`SAVED` names the attributes that make up the saved form. They hold no captured text."""

    SAVED: tuple[str, ...] = ()

    def save(self) -> Json:
        values = ((name, getattr(self, name)) for name in self.SAVED)
        return {name: value.save() if isinstance(value, Saved) else value for name, value in values}

    def load(self, saved: Json) -> None:
        for name in self.SAVED:
            if isinstance(inner := getattr(self, name), Saved):
                inner.load(saved[name])
            else:
                setattr(self, name, saved[name])
