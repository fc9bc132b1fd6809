"""Files as people have them give the clean files' scores, or a message that names the cause."""

import shutil
import struct
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import vtbench
from tests import make

FRAMES = 12
ROWS = [make.square(frame) for frame in range(FRAMES)]
BRIGHT = make.tracker("Bright", "shift=2,masks=true")
CLEAN_IOU = 10 / 14
CLEAN = pytest.approx((1 + (FRAMES - 1) * CLEAN_IOU) / FRAMES)


def clip(name=lambda n: f"{n:04d}.png", text=None, convert=lambda image: image, rows=ROWS, folder="data/clip"):
    Path(folder).mkdir(parents=True)
    for number, box in enumerate(rows, 1):
        convert(Image.fromarray(make.picture(box))).save(f"{folder}/{name(number)}", "PNG")
    make.write(Path(folder, "groundtruth.txt"), make.lines(rows) if text is None else text)


def score(dataset="folder", metric="iou", root="data", **options):
    tables = make.run(BRIGHT, root, dataset, **options)
    assert tables.failed.empty, tables.failed["cause"][0]
    return tables.sequences[metric].item()


def cause(**options):
    """Why the command refuses, or why the sequence fails."""
    try:
        return make.run(BRIGHT, "data", "folder", **options).failed["cause"].item()
    except vtbench.InputError as error:
        return str(error)


@pytest.mark.parametrize("name", ["frame_{}.png", "img ({}).JPG", "{}0.jpeg", "Bild-é-{:03d}.PNG"])
def test_frame_names(name):
    clip(name.format)
    assert score() == CLEAN


@pytest.mark.parametrize(
    "stray", [".DS_Store", "Thumbs.db", "._0001.png", "notes.txt", "cover.jpg", "__MACOSX/0001.png"]
)
def test_stray_files(stray):
    clip()
    make.write(Path("data/clip", stray), "stray")
    assert score() == CLEAN


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "I;16"])
def test_frame_modes(mode):
    deep = mode == "I;16"
    clip(convert=lambda i: Image.fromarray(np.asarray(i)[..., 0].astype(np.uint16) * 257) if deep else i.convert(mode))
    assert score() == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        *(make.lines(ROWS, separator) for separator in ("\t", " ", "   ", ";", ", ", "; ")),
        "\ufeff" + make.lines(ROWS),
        "x,y,w,h\n" + make.lines(ROWS),
        "My boxes\n\nX;Y;Width;Height\n" + make.lines(ROWS, ";"),
        *(make.lines(ROWS).replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,,\n")),
        make.lines(ROWS).strip(),
        make.lines([f"{v}.00" for v in row] for row in ROWS),
        make.lines(([f"{v},0" for v in row] for row in ROWS), ";"),
        make.lines([f'"{v}"' for v in row] for row in ROWS),
        make.lines([f"{v:e}" for v in row] for row in ROWS),
    ],
    ids=range(19),
)
def test_box_files(text):
    clip(text=text)
    assert score() == CLEAN


def test_nan_is_a_frame_without_labels():
    clip(text=make.lines([*ROWS[:3], ["NaN"] * 4, *ROWS[4:]]))
    assert score() == pytest.approx((1 + 10 * CLEAN_IOU) / 11)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 0, 0, 0), *ROWS[1:]], "groundtruth.txt: the first box is empty"),
        ([(90, 5, 4, 4), *ROWS[1:]], "lies outside the frame"),
        (ROWS[:-1], "groundtruth.txt: has 11 lines for 12 frames"),
        ([*ROWS, ROWS[0]], "1 of its 13 frames are missing"),
        ([*ROWS[:2], (1, 2, 3), *ROWS[3:]], "line 3: expected 4 numbers"),
        ([*ROWS[:2], (1, 2, "x", 4), *ROWS[3:]], "line 3: expected numbers"),
        ([*ROWS[:2], (9, 9, -3, 4), *ROWS[3:]], "line 3: the box has a negative width"),
        ([("n/a", 2, 3, 4), *ROWS[1:]], "line 1: expected numbers"),
        ([("1.020;6,5;12;10",), *ROWS[1:]], "1.020 is ambiguous"),
        ([], "holds no boxes"),
    ],
)
def test_wrong_box_files(rows, message):
    clip(text=make.lines(rows))
    assert message in cause()


@pytest.mark.parametrize("first", [(4, 6, 1, 10), (-5, -5, 20, 20), (60, 40, 30, 30)])
def test_odd_first_boxes(first, seeded_weights):
    clip(text=make.lines([first, *ROWS[1:]]))
    assert score() == CLEAN
    assert make.run(f"dam4sam:{seeded_weights}", "data", "folder").failed.empty


def test_an_object_that_vanishes_for_good():
    clip(rows=ROWS[:4] + [(0, 0, 0, 0)] * 8)
    assert score() == pytest.approx((1 + 3 * CLEAN_IOU) / 12)
    assert vtbench.report("run", protocol="got10k").sequences["iou"].item() == pytest.approx(CLEAN_IOU)


def test_a_sequence_of_one_frame():
    clip(rows=ROWS[:1])
    assert score() == 1
    assert vtbench.report("run", protocol="fmox").sequences.empty


def test_a_rotation_tag_must_be_decided():
    clip()
    tag = Image.Exif()
    tag[0x0112] = 6
    for path in Path("data/clip").glob("*.png"):
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path, exif=tag)
    assert "0001.png: has an EXIF rotation tag" in cause()
    assert score("folder:rotation=apply", out="turned") == CLEAN
    assert make.run(BRIGHT, "data", "folder:rotation=ignore", out="turned").sequences["iou"].nunique() == 2


def test_a_size_that_changes_midway():
    clip()
    Image.new("RGB", (32, 24)).save("data/clip/0005.png")
    assert "0005.png: the size is 32 x 24, but the frames before it are 64 x 48" in cause()
    assert "0005.png is 32 x 24" in vtbench.check_dataset("folder", data_root="data").problems["problem"].item()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_truncated_frame(kind):
    clip()
    path = Path("data/clip/0005.png")
    make.save(np.random.default_rng(0).integers(0, 255, (*make.SIZE, 3), np.uint8), path, format=kind)
    path.write_bytes(path.read_bytes()[:1200])
    assert "0005.png: not a readable image" in cause()
    assert "0005.png" in vtbench.check_dataset("folder", data_root="data").problems["problem"].item()


@pytest.mark.parametrize("side", [9000, 200_000])
def test_a_huge_frame_is_refused_from_its_header(side):
    clip()
    data = bytearray(Path("data/clip/0001.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("data/clip/0001.png").write_bytes(data)
    assert "past the limit" in cause()


def test_a_huge_text_file_is_refused_from_its_size():
    clip()
    with Path("data/clip/groundtruth.txt").open("r+") as file:
        file.truncate(600 * 2**20)
    assert "larger than the limit" in cause()


def test_spaces_accents_and_letter_case():
    clip(folder="mes données/Été 1")
    Path("mes données/Été 1/groundtruth.txt").rename("mes données/Été 1/GroundTruth.TXT")
    assert score("FOLDER", root="mes données", sequence="été*", out="résultats (2)") == CLEAN


@pytest.mark.parametrize("root", ["outer", "outer/otb/a"])
def test_a_root_one_level_off(root):
    make.box_dataset(Path("outer/otb"))
    with pytest.raises(vtbench.InputError, match=r"one level away: use --data-root '.*outer/otb'"):
        make.run("static", root)


MASKS = {
    "0/1": lambda m: Image.fromarray(m.astype(np.uint8)),
    "0/255": lambda m: Image.fromarray(m.astype(np.uint8) * 255),
    "one bit": Image.fromarray,
    "16 bits": lambda m: Image.fromarray(m.astype(np.uint16) * 65535),
    "palette": lambda m: Image.fromarray(m.astype(np.uint8) * 255).convert("P"),
    "quantised": lambda m: Image.fromarray(m[..., None] * np.array([0, 200, 0], np.uint8)).quantize(2),
    "colour": lambda m: Image.fromarray(m[..., None] * np.array([200, 30, 90], np.uint8)),
    "alpha": lambda m: Image.fromarray(m[..., None] * np.array([0, 0, 0, 255], np.uint8)),
}


def masked_clip(convert):
    clip()
    Path("data/clip/groundtruth.txt").unlink()
    Path("data/clip/masks").mkdir()
    for number, box in enumerate(ROWS, 1):
        convert(make.mask(box)).save(f"data/clip/masks/{number:04d}.png")


@pytest.mark.parametrize("kind", MASKS)
def test_mask_files_as_labels_and_as_results(kind):
    masked_clip(MASKS[kind])
    assert score(metric="j") == pytest.approx(CLEAN_IOU)
    shutil.copytree("data/clip/masks", "theirs/clip")
    tables = vtbench.import_("theirs", format="masks", tracker="t", dataset="folder", data_root="data", report=False)
    assert tables.sequences["jf"].item() == 1


def test_masks_of_another_size():
    masked_clip(lambda mask: Image.fromarray(mask[::2, ::2]))
    assert "the size is 64 x 48, but its labels are 32 x 24" in cause()


def video(path):
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "4", "bf": "3"})
        stream.codec_context.height, stream.codec_context.width = make.SIZE
        for box in ROWS:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(make.picture(box), "rgb24")))
        container.mux(stream.encode())


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_videos_are_decoded_frame_exactly(suffix):
    video(Path(f"data/clip{suffix}"))
    make.write(Path("data/clip.txt"), make.lines(ROWS))
    assert score() == CLEAN


def test_a_video_without_labels_is_tracked_shown_and_exported(cli):
    video(Path("data/clip.mp4"))
    assert cli("run", "data/clip.mp4", "--box", "4,6,16,16", "--tracker", make.tracker("Bright")).code == 0
    assert cli("export", "results/folder", "--format", "boxes", "--out", "out").code == 0
    assert Path("out/clip.txt").read_text() == make.lines(ROWS)
    assert cli("show", "results/folder").code == 0
    with av.open("results/folder/show/clip.mp4") as container:
        assert len(list(container.decode(video=0))) == FRAMES
    clip(folder="labelled/other")
    assert "protocol otb" in cli("run", "labelled", "--tracker", make.tracker("Bright")).out


def test_palettes_that_swap_their_indices_are_refused():
    masked_clip(MASKS["0/1"])
    for number, box in enumerate(ROWS, 1):
        red, green = (1, 2) if number < 4 else (2, 1)
        image = Image.fromarray((make.mask(box) * red + make.mask((40, 34, 16, 10)) * green).astype(np.uint8))
        image.putpalette([0, 0, 0, *((255, 0, 0, 0, 255, 0) if red == 1 else (0, 255, 0, 255, 0, 0))])
        image.save(f"data/clip/masks/{number:04d}.png")
    assert "0004.png: the index 1 has the colour (0, 255, 0)" in cause()
