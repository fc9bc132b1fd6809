"""A user's masks give the objects that were drawn, or a message that names the file and the cause."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import vtbench
from tests import make
from vtbench.data.masks import Region
from vtbench.io.labels.label_images import PALETTE
from vtbench.io.labels.mask_sequences import MaskSequence

FRAMES = 6
MASKS = [make.mask((5 + 3 * frame, 7 + frame, 20, 18)) for frame in range(FRAMES)]
OTHER = make.mask((44, 30, 16, 14))


def grey(pixels, level=255):
    return Image.fromarray(pixels * np.uint8(level))


def coloured(pixels, colour):
    return Image.fromarray(pixels[..., None] * np.array(colour, np.uint8))


def with_palette(labels):
    image = Image.fromarray(labels)
    image.putpalette(PALETTE.tobytes())
    return image


def blurred(image):
    return image.filter(ImageFilter.GaussianBlur(1))


def resampled(image, method=Image.Resampling.BILINEAR):
    return image.resize((96, 72), method).resize(image.size, method)


def smeared(image):
    """Enough to put id 1 around object 2; less is rounded away."""
    return image.filter(ImageFilter.BoxBlur(1))


def once_jpeg(image, quality=75):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(buffer)


def coverage(pixels):
    return np.asarray(blurred(grey(pixels)))


def save(images, suffix=".png"):
    Path("data/clip/masks").mkdir(parents=True)
    for frame, image in enumerate(images):
        make.save(np.zeros(make.SIZE, np.uint8), Path(f"data/clip/{frame}.png"))
        image.save(f"data/clip/masks/{frame}{suffix}")


def objects():
    """Each object's masks, by its id."""
    dataset = vtbench.open_dataset("folder", "data")
    targets = dataset.read(dataset.entries[0]).targets
    return {t.id: np.array([t.region(frame, make.SIZE).full() for frame in range(FRAMES)]) for t in targets}


def problem():
    return vtbench.check_dataset("folder", data_root="data").problems["problem"].item()


def imported():
    return vtbench.import_("theirs", format="masks", tracker="t", dataset="folder", data_root="data", report=False)


def labels(*layers):
    """From pairs of pixels and their value. Later ones lie on top."""
    values = np.zeros(make.SIZE, np.uint8)
    for pixels, value in layers:
        values[pixels] = value
    return values


def outline(pixels):
    return (np.asarray(grey(pixels).filter(ImageFilter.MaxFilter(5))) > 0) & ~pixels


SOFT = {
    "bilinear.png": lambda m: resampled(grey(m)),
    "lanczos.png": lambda m: resampled(grey(m), Image.Resampling.LANCZOS),
    "blurred.png": lambda m: blurred(grey(m)),
    "dim.png": lambda m: blurred(grey(m, 128)),
    "colour.png": lambda m: blurred(coloured(m, (200, 30, 90))),
    "quantised.png": lambda m: blurred(coloured(m, (0, 200, 0))).quantize(32),
    "alpha.png": lambda m: Image.fromarray(coverage(m)[..., None] * np.array([0, 0, 0, 1], np.uint8)),
    "16 bits.png": lambda m: Image.fromarray(coverage(m).astype(np.uint16) * 257),
    "0 to 1.tif": lambda m: Image.fromarray(coverage(m).astype(np.float32) / 255),
    "once jpeg.png": lambda m: once_jpeg(grey(m)),
    "once the best jpeg.png": lambda m: once_jpeg(grey(m), 100),
    "grey.jpg": grey,
    "colour.jpg": lambda m: coloured(m, (255, 0, 0)),
}


@pytest.mark.parametrize("kind", SOFT)
def test_a_soft_mask_is_one_object_as_labels_and_as_results(kind):
    save(map(SOFT[kind], MASKS), Path(kind).suffix)
    found = objects()
    assert list(found) == [1]
    assert (found[1] != MASKS).sum() <= 0.02 * np.sum(MASKS)
    Path("theirs").mkdir()
    Path("data/clip/masks").rename("theirs/clip")
    shutil.rmtree("data")
    save(map(grey, MASKS))
    assert imported().sequences["j"].item() >= 0.98


def test_one_soft_file_makes_the_sequence_soft():
    save([grey(MASKS[0], 1), once_jpeg(grey(MASKS[1])), *map(grey, MASKS[2:])])
    assert np.array_equal(list(objects().values()), [MASKS])


@pytest.mark.parametrize("values", [(1, 2), (2, 1), (128, 255), (255, 128), (30, 255), (250, 255)])
@pytest.mark.parametrize(
    "second",
    [OTHER, make.mask((50, 2, 1, 40)), make.mask((50, 40, 1, 1)), make.mask((12, 14, 2, 2))],
    ids=["large", "thin", "one pixel", "tiny and touching"],
)
def test_hard_labels_keep_their_objects(values, second):
    if values in ((250, 255), (30, 255)) and second is not OTHER:
        values = (120, 200)  # A speck of nearly the same white is noise, and one of 255 in a dark object may be void.
    save(Image.fromarray(labels((pixels, values[0]), (second, values[1]))) for pixels in MASKS)
    found = objects()
    first_id, second_id = (1, 2) if values[0] < values[1] else (2, 1)
    assert len(found) == 2
    assert (found[first_id] == (MASKS & ~second)).all()
    assert (found[second_id] == second).all()


@pytest.mark.parametrize("values", [(2, 1), (255, 128)])
def test_a_thin_object_along_another_is_no_soft_edge(values):
    lines = [np.roll(pixels, 1, 1) & ~pixels for pixels in MASKS]
    save(Image.fromarray(labels((m, values[0]), (line, values[1]))) for m, line in zip(MASKS, lines, strict=True))
    assert np.array_equal(list(objects().values()), [lines, MASKS])


def test_ids_of_16_bits_stay_apart():
    save(Image.fromarray((pixels * 2001 + OTHER * 2002).astype(np.uint16)) for pixels in MASKS)
    assert np.array_equal(list(objects().values()), [MASKS, [OTHER] * FRAMES])


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(5, 16)] * 2), min_size=2, max_size=5))
def test_objects_that_pass_each_other_are_read_exactly(rectangles):
    drawn = [
        labels(*((make.mask((x + frame * n, y, w, h)), n) for n, (x, y, w, h) in enumerate(rectangles, 1)))
        for frame in range(FRAMES)
    ]
    paths = [Path(f"{frame}.png") for frame in range(FRAMES)]
    for values, path in zip(drawn, paths, strict=True):
        with_palette(values).save(path)
    for values, found in zip(drawn, MaskSequence(paths).objects(), strict=True):
        regions = ((Region.decode(patch.code, make.SIZE).full(), key) for key, patch in found.items())
        assert (labels(*regions) == values).all()


@pytest.mark.parametrize("convert", [Image.fromarray, with_palette])
@pytest.mark.parametrize("value", [1, 30])
def test_a_void_outline_is_no_object(convert, value):
    save(convert(labels((pixels, value), (outline(pixels), 255))) for pixels in MASKS)
    assert np.array_equal(list(objects().values()), [MASKS])
    shutil.copytree("data/clip/masks", "theirs/clip")
    assert imported().sequences["j"].item() == 1


@pytest.mark.parametrize("soften", [smeared, once_jpeg])
@pytest.mark.parametrize("values", [(1, 2), (1, 3), (128, 255), (255, 200), ((255, 0, 0), (0, 255, 0))], ids=str)
def test_soft_masks_of_several_objects_are_refused(soften, values):
    draw = coloured if isinstance(values[0], tuple) else grey
    save(soften(Image.fromarray(np.maximum(draw(m, values[0]), draw(OTHER, values[1])))) for m in MASKS)
    assert ".png: has soft edges or JPEG noise" in problem()


def test_soft_results_for_several_objects_are_refused():
    save(with_palette(labels((pixels, 1), (OTHER, 2))) for pixels in MASKS)
    for frame, pixels in enumerate(MASKS):
        make.save(
            np.asarray(smeared(Image.fromarray(labels((pixels, 1), (OTHER, 2))))), Path(f"theirs/clip/{frame}.png")
        )
    with pytest.raises(vtbench.InputError, match="has soft edges"):
        imported()


@pytest.mark.parametrize(("value", "stray"), [(255, 1), (255, 128), (1, 2)])
def test_stray_pixels_are_refused(value, stray):
    speck = make.mask((60, 2, 1, 1))
    save(Image.fromarray(labels((m, value), (speck & (frame == 3), stray))) for frame, m in enumerate(MASKS))
    assert "3.png: has stray pixels" in problem()


@pytest.mark.parametrize("values", [(1, 255), (128, 255)])
def test_a_value_that_changes_midway_is_refused(values):
    save(grey(pixels, values[frame >= 3]) for frame, pixels in enumerate(MASKS))
    assert "3.png: marks its object with" in problem()


def test_a_white_background_is_refused():
    save(grey(~pixels) for pixels in MASKS)
    assert "0.png: its background is not 0" in problem()


def test_soft_masks_in_daviss_layout():
    save(blurred(grey(pixels)) for pixels in MASKS)
    shutil.copytree("data/clip/masks", "davis/Annotations/clip")
    dataset = vtbench.open_dataset("davis", "davis")
    assert len(dataset.read(dataset.entries[0]).targets) == 1
