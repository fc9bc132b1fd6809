import gc
import os
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import pytest
import torch

import vtbench
from tests import make, small_sam
from tests.kills import kill_at_random_moments
from vtbench_adapters.sam_pm.training import Training


@pytest.fixture(autouse=True)
def sam_weights(own_folder):
    small_sam.save_weights()


def same_weights(first, second):
    a, b = (torch.load(f"{folder}/pm.pth")["model_state_dict"] for folder in (first, second))
    return all(torch.equal(a[name], b[name]) for name in a)


def steps_done(folder):
    return len(torch.load(f"{folder}/pm.pth")["log"]) if Path(folder, "pm.pth").exists() else 0


@pytest.mark.parametrize("spec", [f"sam:{small_sam.OPTIONS}", f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth"])
def test_closing_a_tracker_frees_sam(spec):
    small_sam.train("out", 0, "augment=true")
    with small_sam.shrunken():
        tracker = vtbench.load_tracker(spec, device="cpu")
    sam = weakref.ref(tracker.sam)
    tracker.close()
    gc.collect()
    assert sam() is None


def test_the_loss_falls_while_sam_stays_frozen_and_the_result_tracks(monkeypatch):
    seen, real = [], Training.run
    monkeypatch.setattr(Training, "run", lambda self, **options: seen.append(self) or real(self, **options))
    log = small_sam.train("out", 6, validate="small")
    assert log["loss"][4:].mean() < 0.8 * log["loss"][:2].mean()
    assert log["validation_iou"].count() == 1
    (training,) = seen
    assert 500_000 < sum(p.numel() for group in training.optimiser.param_groups for p in group["params"]) < 1_000_000
    assert len(list(Path("out/embeddings").iterdir())) == 6
    assert Path("out/loss.png").exists()
    with small_sam.shrunken():
        tracker = vtbench.load_tracker(f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth", device="cpu")
        before, after = tracker.sam.model.state_dict(), training.sam.model.state_dict()
        assert all(torch.equal(before[name], after[name]) for name in before)
        trackers = [
            f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth,mpam=true|false,memory=1",
            f"sam:{small_sam.OPTIONS}",
        ]
        tables = make.run(
            trackers, make.mask_dataset(Path("data"), frames=3), "davis", sequence="b", prompt="box", debug=True
        )
    assert tables.failed.empty
    assert tables.sequences["oracle"].sum() == 2


def test_both_stages_with_augmentation_resume_exactly():
    small_sam.train("whole", 2, "stage=1")
    small_sam.train("parts", 1, "stage=1")
    assert not same_weights("whole", "parts")
    small_sam.train("parts", 2, "stage=1")
    assert same_weights("whole", "parts")
    with pytest.raises(vtbench.InputError, match="stage: 1 -> 2"):
        small_sam.train("parts", 3, "stage=2")
    assert len(small_sam.train("second", 1, "stage=2,checkpoint=whole/pm.pth")) == 1


def test_a_training_that_is_killed_or_interrupted():
    small_sam.train("whole", 3)
    done = [0]

    def no_step_is_lost():
        done.append(steps_done("out"))
        assert done[-1] >= done[-2]

    def finished():
        assert same_weights("whole", "out")
        done.append(0)

    kill_at_random_moments(small_sam.train, ("out", 3), Path("out"), 3, no_step_is_lost, finished)
    code = "from tests import small_sam; from vtbench.cli import main\nwith small_sam.shrunken(): main()"
    options = "--dataset demo:frames=3 --sequence rolling --steps 3 --device cpu --out stopped"
    command = [sys.executable, "-c", code, "train", f"{small_sam.TRAINER},augment=false", *options.split()]
    for steps, number in enumerate((signal.SIGINT, signal.SIGTERM), 1):
        process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(make.ROOT)}, stderr=subprocess.PIPE)
        while steps_done("stopped") < steps and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
        assert process.returncode == 128 + number
    small_sam.train("stopped", 3)
    assert same_weights("whole", "stopped")


def test_a_module_fits_only_its_own_encoder():
    small_sam.train("out", 0)
    contents = torch.load("out/pm.pth")
    contents["trained_with"]["sam"] = "other"
    torch.save(contents, "out/pm.pth")
    with small_sam.shrunken(), pytest.raises(vtbench.InputError, match="fits only the encoder"):
        vtbench.load_tracker(f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth", device="cpu")


def test_a_truncated_checkpoint_is_named_and_kept():
    make.write(Path("out/pm.pth"), "PK")
    with pytest.raises(vtbench.InputError, match=r"pm\.pth: not a readable checkpoint.*--overwrite"):
        small_sam.train("out", 1)
    assert Path("out/pm.pth").read_text() == "PK"
