"""Finding weight files, and reading them without running code."""

import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vtbench.support.console import say
from vtbench.support.errors import InputError

if TYPE_CHECKING:
    import torch

_CONFIGURATION = re.compile(r"omegaconf\..+|typing\.Any|collections\.defaultdict|builtins\.(dict|list|int|str|float)")


def local_file(path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file}: the checkpoint does not exist")
    return file


def cached_file(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    return Path(cached) if isinstance(cached, str) else None


def hub_file(repository: str, name: str, option: str = "checkpoint") -> Path:
    """A file of a Hugging Face repository. The network is asked only if it is not in the cache."""
    from huggingface_hub import hf_hub_download

    if cached := cached_file(repository, name):
        return cached
    say(f"Downloading {name} of {repository}")
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:
        raise InputError(
            f"the weights {name} of https://huggingface.co/{repository} are not cached and cannot be downloaded "
            f"({type(error).__name__}). Fetch the file where there is a connection, and give {option}=PATH"
        ) from error


class _Ignored:
    """Stands in for the training configuration that SAM-PM's authors pickled beside their tensors."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _configuration_types(path: Path) -> list[Any]:
    import torch

    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    return [(type("Ignored", (_Ignored,), {}), name) for name in names if _CONFIGURATION.fullmatch(name)]


def read_checkpoint(path: Path) -> dict[str, Any]:
    """The contents of a safetensors file, or of a torch file that holds only tensors and plain data."""
    import torch
    from safetensors.torch import load_file

    try:
        if path.suffix == ".safetensors":
            contents: Any = load_file(path)
        else:
            with torch.serialization.safe_globals(_configuration_types(path)):
                contents = torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{path}: not a readable checkpoint; it is truncated or damaged, or holds objects other than tensors, "
            f"which are never loaded ({type(error).__name__})"
        ) from error
    if not isinstance(contents, dict):
        raise InputError(f"{path}: holds a {type(contents).__name__}, not named tensors")
    return contents


def load_strictly(module: "torch.nn.Module", tensors: dict[str, Any], path: Path, what: str) -> None:
    """Fill every tensor of `module`, in float32, or say why the file does not fit `what`."""
    expected = module.state_dict()
    faults = {
        "missing": [name for name in expected if name not in tensors],
        "unexpected": [name for name in tensors if name not in expected],
        "of another shape": [
            name
            for name in expected
            if name in tensors and getattr(tensors[name], "shape", None) != expected[name].shape
        ],
    }
    if any(faults.values()):
        listed = "; ".join(f"{len(names)} {fault}, such as {names[0]}" for fault, names in faults.items() if names)
        raise InputError(f"{path}: the tensors do not fit {what}: {listed}")
    module.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
