"""What trackers, datasets, protocols and trainers have in common."""

import inspect
from typing import Any, ClassVar, Self

from vtbench.plugins import options as options_module
from vtbench.support.errors import explain


class Plugin:
    """Has a name and options from its constructor on, and can release what it holds.

    A subclass needs no constructor. If it has one, that takes `options` or nothing, and can read `self.options`.
    """

    Options: ClassVar[type[options_module.Options]] = options_module.Options
    """The class of its options."""

    name: str
    options: Any
    """An instance of `Options`."""

    def __init__(self, options: options_module.Options | None = None) -> None:
        """For a plugin that you build yourself, as in a test. Without `options` it has the defaults."""
        self.name = getattr(self, "name", type(self).__name__)
        self.options = options or getattr(self, "options", None) or self.Options()

    @classmethod
    def create(cls, name: str, values: dict[str, Any], **context: Any) -> Self:
        """Check the `values` of its options, and build it.

        `context` has the further attributes that its kind is promised, such as a tracker's `runtime`.
        """
        attributes = {"name": name, "options": cls.Options.parse(name, values), **context}
        with explain(f"{name} cannot be created"):
            plugin = cls.__new__(cls)
            vars(plugin).update(attributes)
            if "options" in inspect.signature(cls.__init__).parameters:
                cls.__init__(plugin, options=attributes["options"])
            else:
                cls.__init__(plugin)
        vars(plugin).update(attributes)  # Results are stored under these, whatever the constructor has made of them.
        return plugin

    @property
    def label(self) -> str:
        """The name, with the options that are not the defaults."""
        return self.options.label(self.name)

    def close(self) -> None:
        """Release what it holds, such as a model, a file or a process. Called once, after its last use.

        A protocol is closed only where `--protocol` names it. A dataset's own ones are kept for the process's life.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
