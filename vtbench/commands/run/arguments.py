"""The types of the arguments of `vtbench.run` that take several forms."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Union

from vtbench.commands.common import PathLike

if TYPE_CHECKING:
    from vtbench.plugins.options import Spec

Plugins = Union[str, "Spec", Iterable[Union[str, "Spec"]]]
"""One tracker or dataset, or several."""
Roots = PathLike | Iterable[PathLike | None] | None
"""One folder, or one for each dataset. None stands for a dataset's default place."""
Globs = str | Iterable[str] | None
Boxes = str | Iterable[float] | Iterable[str | Iterable[float]] | None
"""One box or point, or several, each as text or as numbers."""
