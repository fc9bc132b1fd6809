"""Feeds one of transformers' video models a frame at a time, and lets go of all that it can no longer recall."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import resize

from vtbench.data.boxes import Size
from vtbench.io.reading import read_json
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prediction, Prompt
from vtbench.support.errors import InputError
from vtbench_adapters.kernels import for_inference, to_host
from vtbench_adapters.logits import predict
from vtbench_adapters.ports.port import CONFIGURATION, Port

_OBJECT = 0
"""The id and the index of a session's only object."""
_ON_THE_OBJECT, _CORNERS = [1], [2, 3]
"""The prompt encoder's labels of points."""


@dataclass(frozen=True, eq=False)
class Features:
    """One frame as all tracks see it."""

    frame_size: Size
    pixels: Tensor
    encoded: dict[str, list[Tensor]]
    """As a session caches it."""


class VideoModel:
    """A loaded network, with the steps of transformers' processor before it."""

    def __init__(self, port: Port, folder: Path, runtime: Runtime) -> None:
        self.runtime, self.network = runtime, _load(port, folder)
        if runtime.precision == "float32":  # Left as it is, so that it rounds as in transformers' own loop.
            self.network.to(runtime.device)
        else:
            for_inference(self.network, runtime)
        self.side: int = self.network.image_size
        self._session_class = getattr(transformers, f"{port.prefix}InferenceSession")
        self._mean, self._deviation = (
            255 * torch.tensor(values, device=runtime.device)[:, None, None] for values in (port.mean, port.deviation)
        )

    def resize(self, frame: np.ndarray) -> Tensor:
        """To uint8 of shape (3, side, side). On the host, since torchvision rounds otherwise on a GPU."""
        image = resize(torch.from_numpy(frame.copy()).permute(2, 0, 1), [self.side, self.side])
        return self.runtime.stage(image.contiguous())

    def encode(self, image: Tensor, frame_size: Size) -> Features:
        pixels = (self.runtime.upload(image)[None] - self._mean) / self._deviation
        output = self.network.get_image_features(pixels, return_dict=True)
        encoded = {"vision_feats": output.fpn_hidden_states, "vision_pos_embeds": output.fpn_position_encoding}
        return Features(frame_size, pixels, encoded)

    def stream(self, prompt: Prompt, frame_size: Size) -> "Stream":
        """A new track, whose first step is on the prompt frame."""
        device = self.runtime.device
        session = self._session_class(
            inference_device=device, inference_state_device=device, video_storage_device=device, dtype=torch.float32
        )
        session.obj_id_to_idx(_OBJECT)
        if prompt.mask is None:
            session.add_point_inputs(_OBJECT, 0, self._points(prompt, frame_size))
        else:
            session.add_mask_inputs(_OBJECT, 0, self._square_mask(prompt.mask))
        session.obj_with_new_inputs = [_OBJECT]
        return Stream(self.network, session)

    def _points(self, prompt: Prompt, frame_size: Size) -> dict[str, Tensor]:
        height, width = frame_size
        points = torch.tensor(prompt.point or prompt.box, dtype=torch.float32).view(1, 1, -1, 2)
        return {
            "point_coords": points * (self.side / torch.tensor([width, height])),
            "point_labels": torch.tensor([[_ON_THE_OBJECT if prompt.point else _CORNERS]]),
        }

    def _square_mask(self, mask: np.ndarray) -> Tensor:
        given = torch.from_numpy(mask.astype(np.float32))[None, None]
        return functional.interpolate(given, self.side, mode="bilinear", antialias=True) >= 0.5


class Stream:
    """One object's track. It has a session of its own, so that it does not depend on what is tracked beside it."""

    def __init__(self, network: Any, session: Any) -> None:
        self._network, self.session, self._frame = network, session, 0
        # Of the memories and of the pointers, one is the prompt frame's, which is kept apart.
        self._reach = max(network.config.num_maskmem, network.config.max_object_pointers_in_encoder) - 1

    def step(self, features: Features) -> Prediction:
        """The confidence is the model's probability that the object is there."""
        self.session.cache.cache_vision_features(self._frame, features.encoded)
        # Given a frame, the model streams: it does not ask how long the video is.
        output = self._network(inference_session=self.session, frame_idx=self._frame, frame=features.pixels)
        self._forget()
        self._frame += 1
        presence = output.object_score_logits.float().sigmoid().reshape(1, 1)
        logits, confidence = to_host(output.pred_masks, presence)
        return predict(logits[0, 0], features.frame_size, confidence.item())

    def _forget(self) -> None:
        """By itself, a session keeps every frame with its masks and its memory."""
        session = self.session
        session.cache.clear_all()
        session.processed_frames.clear()
        session.frames_tracked_per_obj[_OBJECT].clear()
        outputs = session.output_dict_per_obj[_OBJECT]
        outputs["non_cond_frame_outputs"].pop(self._frame - self._reach, None)
        newest = outputs["non_cond_frame_outputs" if self._frame else "cond_frame_outputs"][self._frame]
        newest.pop("high_res_masks", None)
        # In float16, the CPU's autocast refuses to join memories that are in bfloat16.
        newest["maskmem_features"] = newest["maskmem_features"].float()


def _configuration(port: Port, settings: dict[str, Any]) -> Any:
    """Built offline. transformers 5.0 and 5.17 download the defaults of EdgeTAM's encoder to print them.

    5.0 prints each configuration that it reads itself, and 5.17 each that it validates.
    """
    transformers.EdgeTamVisionConfig.has_no_defaults_at_init = True
    tracker_settings = settings.get("tracker_config", settings)  # SAM 3's published file describes the detector too.
    return getattr(transformers, f"{port.prefix}Config")(**tracker_settings)


def _load(port: Port, folder: Path) -> Any:
    """In float32 on the CPU. transformers only warns of missing tensors, and draws them at random."""
    model_class, logging = getattr(transformers, f"{port.prefix}Model"), transformers.logging
    settings = read_json(folder / CONFIGURATION)
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        config = _configuration(port, settings)
        network, report = model_class.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            local_files_only=True,
            output_loading_info=True,
        )
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{folder}: cannot be loaded as a {model_class.__name__} ({cause:.300})") from error
    finally:
        if had_progress_bars:
            logging.enable_progress_bar()
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{folder}: the tensors do not fit {model_class.__name__}: {len(missing)} missing, such as {missing[0]}"
        )
    return network
