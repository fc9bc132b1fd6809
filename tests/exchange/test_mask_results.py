"""Other people's masks."""

import shutil
from pathlib import Path

import pytest

import vtbench


@pytest.mark.parametrize(("frames_from", "masks_from", "fault"), [(0, 1, "one too high"), (1, 0, "one too low")])
def test_masks_that_are_numbered_one_off_are_refused(mask_data, frames_from, masks_from, fault):
    shutil.copytree(mask_data / "Annotations/480p", "theirs")
    for folder, first in ((mask_data, frames_from), (Path("theirs"), masks_from)):
        for path in sorted(folder.rglob("0*"), reverse=True):
            path.rename(path.with_stem(f"{int(path.stem) + first:05d}"))
    with pytest.raises(vtbench.InputError, match=fault):
        vtbench.import_("theirs", format="davis", tracker="theirs", dataset="davis", data_root=mask_data, report=False)
