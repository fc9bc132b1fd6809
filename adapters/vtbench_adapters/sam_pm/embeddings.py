"""SAM's embeddings of unaugmented frames, computed once and kept on disk."""

import hashlib
from pathlib import Path

import numpy as np
import torch

from vtbench.data.sequence import Sequence
from vtbench.io.writing import atomic
from vtbench.running.prefetch import decode_ahead
from vtbench.support.console import progress_bar
from vtbench_adapters.sam_pm.sam import Sam, SamFeatures


class Embeddings:
    """A file for each frame, named by the hash of its pixels and of the encoder. Each takes 2 MiB, in float16."""

    def __init__(self, sam: Sam, folder: Path) -> None:
        self.sam, self.folder = sam, folder
        self.salt = f"{sam.identity()} {sam.runtime.precision}".encode()
        self._files: dict[tuple[int, int], Path] = {}

    def fill(self, sequences: list[Sequence]) -> None:
        """Encode the annotated frames that have no file yet."""
        wanted = [(sequence, sequence.annotated_frames) for sequence in sequences]
        with progress_bar("frames") as progress:
            task = progress.add_task("encoding", total=sum(len(frames) for _, frames in wanted))
            for sequence, frames in wanted:
                source = sequence.frames.select(frames)
                for decoded in decode_ahead(
                    source, range(len(source)), sequence.size, {"": self.sam.prepare}, threads=2
                ):
                    prepared = decoded.inputs[""]
                    pixels, _ = prepared
                    digest = hashlib.sha256(self.salt + pixels.numpy().tobytes()).hexdigest()
                    file = self.folder / f"{digest[:32]}.npy"
                    if not file.exists():
                        with torch.no_grad(), self.sam.runtime.autocast(), atomic(file) as scratch:
                            np.save(scratch, self.sam.encode([prepared])[0].embedding.half().cpu().numpy())
                    self._files[id(sequence), frames[decoded.index]] = file
                    progress.advance(task)

    def get(self, sequence: Sequence, frame: int) -> SamFeatures:
        assert sequence.size is not None
        stored = torch.from_numpy(np.load(self._files[id(sequence), frame]))
        return SamFeatures(sequence.size, self.sam.runtime.upload(stored).float())
