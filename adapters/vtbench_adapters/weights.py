"""Finding weight files, and reading them without running code."""

import pickletools
import re
import zipfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench.support.hands_off import before_download

if TYPE_CHECKING:
    import torch

_CONFIGURATION = re.compile(
    r"omegaconf\..+|argparse\.Namespace|pathlib\.(_local\.)?\w*Path|numpy\.(dtype|_?core\.multiarray\.scalar)"
    r"|typing\.Any|collections\.defaultdict|builtins\.(dict|list|int|str|float)"
)
"""The types of the settings and scores that training scripts save beside their tensors."""
_WRAPPERS = ("module.", "model.")
"""What DistributedDataParallel and a Lightning module put before each name."""
_PICKLES_UP_TO_THE_NAMES = 4
"""In torch's format from before 1.6, the contents follow a magic number, a version and a description of the system."""


def local_file(path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file}: the checkpoint does not exist")
    return file


def cached_file(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)
    return Path(cached) if isinstance(cached, str) else None


def hub_file(repository: str, name: str, option: str = "checkpoint", advice: str | None = None) -> Path:
    """A file of a Hugging Face repository. The network is asked only if it is not in the cache.

    If it cannot be had, the message gives `advice`, or else says to give the file as `option`.
    """
    from huggingface_hub import hf_hub_download

    if cached := cached_file(repository, name):
        return cached
    before_download(f"{name} of https://huggingface.co/{repository}")
    say(f"Downloading {name} of {repository}")
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:
        advice = advice or f"Fetch the file where there is a connection, and give {option}=PATH"
        raise InputError(
            f"the weights {name} of https://huggingface.co/{repository} are not cached and cannot be downloaded "
            f"({type(error).__name__}). {advice}"
        ) from error


class _Ignored:
    """Stands in for a part of a training's configuration, whose own class is never called."""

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


def names_in(path: Path) -> list[str]:
    """The names of a checkpoint's tensors, among its other strings. Reads no tensor, and does not import torch.

    A file that cannot be read has none. `read_checkpoint` says what is wrong with it.
    """
    from safetensors import safe_open

    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "numpy") as tensors:
                return list(tensors.keys())
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return _strings(archive.open(next(name for name in archive.namelist() if name.endswith("/data.pkl"))))
        with path.open("rb") as file:
            return [text for _ in range(_PICKLES_UP_TO_THE_NAMES) for text in _strings(file)]
    except Exception:
        return []


def _strings(pickled: IO[bytes]) -> list[str]:
    """Those of the next pickle, which is only listed and not run."""
    return [argument for _, argument, _ in pickletools.genops(pickled) if isinstance(argument, str)]


def unwrapped(tensors: dict[str, Any]) -> dict[str, Any]:
    """Under the names that the network itself has, without what `torch.compile` and training's wrappers add."""
    tensors = {str(name).replace("_orig_mod.", ""): tensor for name, tensor in tensors.items()}
    for prefix in _WRAPPERS:
        if tensors and all(name.startswith(prefix) for name in tensors):
            return unwrapped({name.removeprefix(prefix): tensor for name, tensor in tensors.items()})
    return tensors


def load_strictly(module: "torch.nn.Module", tensors: dict[str, Any], path: Path, what: str) -> None:
    """Fill every tensor of `module`, in float32, or say why the file does not fit `what`."""
    expected, tensors = module.state_dict(), unwrapped(tensors)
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
