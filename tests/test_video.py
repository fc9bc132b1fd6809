"""Videos are counted, turned and refused as docs/videos.md says."""

import gc
import os
import pickle
import shutil
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests import make
from vtbench.io.video import VIDEO_SUFFIXES, VideoFrames, counting
from vtbench.support.errors import InputError

FRAMES = 40
HEIGHT, WIDTH = 96, 128  # A size that H.263 allows.
H264 = {"crf": "10", "x264-params": "keyint=10:scenecut=0:bframes=3:b-adapt=0"}
OPEN_GOP = {**H264, "x264-params": H264["x264-params"] + ":open-gop=1"}
FASTSTART = {"movflags": "faststart"}
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}
CODECS = {
    ".mp4": "libx264",
    ".mov": "mjpeg",
    ".3gp": "h263",
    ".mkv": "libx264",
    ".webm": "libvpx-vp9",
    ".avi": "mpeg4",
    ".mpg": "mpeg2video",
    ".ts": "mpeg2video",
    ".m2ts": "libx264",
    ".wmv": "wmv2",
    ".flv": "flv",
    ".ogv": "libvpx",
    ".mxf": "mpeg2video",
    ".gif": "gif",
    ".y4m": "rawvideo",
    ".h264": "libx264",
}
PIXEL_FORMATS = {"gif": "gray", "mjpeg": "yuvj420p"}
WITH_LENGTHS = [suffix for suffix in CODECS if suffix != ".h264"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(counting.platformdirs, "user_cache_path", lambda _name: tmp_path / "cache")


def picture(number):
    """A bright bar whose place tells the frame's number, above noise that gives every frame some bytes."""
    pixels = np.random.default_rng(number).integers(0, 60, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2)
    pixels[:32, 3 * number : 3 * number + 3] = 240
    return pixels


def encode(container, codec, times=range(FRAMES), options=None, audio_seconds=0):
    stream = container.add_stream(codec, 25, H264 if codec == "libx264" and not options else options)
    encoder = stream.codec_context
    encoder.height, encoder.width, encoder.pix_fmt = HEIGHT, WIDTH, PIXEL_FORMATS.get(codec, "yuv420p")
    if audio_seconds:
        audio = container.add_stream("mp2", 32000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000 * audio_seconds), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 32000, 0
        container.mux(audio.encode(silence) + audio.encode())
    for number, time in enumerate(times):
        frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
        frame.pts, frame.time_base = time, Fraction(1, 25)
        container.mux(stream.encode(frame))
    container.mux(stream.encode())


def write(name, codec=None, muxing=None, **settings):
    path = Path(name)
    with av.open(path, "w", container_options=muxing) as container:
        encode(container, codec or CODECS[path.suffix.lower()], **settings)
    return path


def copy_packets(source, name, first_packet=0, first_frame=0):
    """Without re-encoding, as `ffmpeg -ss ... -c copy` does. `first_frame` gets the time 0."""
    with av.open(source) as old, av.open(name, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux(video=0) if packet.size]
        shift = sorted(packet.pts for packet in packets)[first_frame]
        for packet in packets[first_packet:]:
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            new.mux(packet)
    return Path(name)


def packets_of(path):
    with av.open(path) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


def pixels_of(path):
    frames = pickle.loads(pickle.dumps(VideoFrames.of(path)))
    with frames.open() as read:
        return [read(index) for index in range(len(frames))]


def numbers_of(path):
    """Which of the written frames come out."""
    return [int(pixels[:32].mean((0, 2)).argmax()) // 3 for pixels in pixels_of(path)]


ALL = list(range(FRAMES))


@pytest.mark.parametrize("suffix", CODECS)
def test_each_container_is_read(suffix):
    assert suffix in VIDEO_SUFFIXES
    assert numbers_of(write(f"a{suffix}")) == ALL


def test_labelled_videos_of_several_containers_are_all_scored(cli):
    Path("data").mkdir()
    for name in ("a.mp4", "b.gif", "c.M2TS", "d.wmv"):
        path = write(f"data/{name}")
        make.write(path.with_suffix(".txt"), make.lines((3 * number, 0, 3, 32) for number in ALL))
    outcome = cli("run", "data", "--tracker", "static", "--no-report")
    assert outcome.code == 0
    assert len(make.stored("results")) == 4


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_a_cut_in_an_open_group_has_packets_that_are_no_frames(suffix):
    source = write("source.mp4", options=OPEN_GOP)
    second_key = [index for index, packet in enumerate(packets_of(source)) if packet.is_keyframe][1]
    cut = copy_packets(source, f"cut{suffix}", first_packet=second_key)
    assert numbers_of(cut) == ALL[10:]
    assert len(packets_of(cut)) > len(ALL[10:])


def test_a_recording_that_begins_between_key_frames():
    source = write("source.ts", options={"g": "10", "sc_threshold": "1000000000"})  # A key frame in ten, and no more.
    assert numbers_of(copy_packets(source, "cut.ts", first_packet=5)) == ALL[10:]


def test_an_edit_list_hides_frames():
    trimmed = copy_packets(write("source.mp4"), "trimmed.mp4", first_frame=7)
    assert len(packets_of(trimmed)) == FRAMES
    assert numbers_of(trimmed) == ALL[7:]


def test_invisible_vp8_frames_are_not_counted():
    path = write("a.webm", "libvpx")
    data, hidden = bytearray(path.read_bytes()), bytes(packets_of(path)[5])
    data[data.index(hidden)] &= ~0x10  # The bit show_frame, in the first byte of a frame (RFC 6386, 9.1).
    path.write_bytes(data)
    assert numbers_of(path) == ALL[:5] + ALL[6:]


def test_interlaced_frames_count_once():
    assert numbers_of(write("a.m2ts", options={"flags": "+ildct+ilme"})) == ALL


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".wmv", ".flv"])
def test_a_varying_frame_rate_and_longer_audio_are_healthy(suffix):
    """In AVI, the gaps are empty frames."""
    times = [number + 7 * (number // 10) for number in ALL]
    audio_seconds = 0 if suffix == ".flv" else 6  # FLV cannot hold MP2.
    assert numbers_of(write(f"a{suffix}", times=times, audio_seconds=audio_seconds)) == ALL


class Pipe:
    """A file that cannot seek, so that the writer can never fill in a length."""

    def __init__(self, file):
        self.write = file.write


@pytest.mark.parametrize(
    ("suffix", "format"), [(".webm", "webm"), (".avi", "avi"), (".wmv", "asf"), (".flv", "flv"), (".mp4", "mp4")]
)
def test_a_video_written_as_a_stream_is_healthy(suffix, format):
    path, muxing = Path(f"a{suffix}"), FRAGMENTED if format == "mp4" else None
    with path.open("wb") as file, av.open(Pipe(file), "w", format, container_options=muxing) as container:
        encode(container, CODECS[suffix])
    assert numbers_of(path) == ALL


def test_joined_recordings_and_appended_data_are_healthy():
    joined, appended = write("a.ts"), write("a.mp4")
    joined.write_bytes(joined.read_bytes() * 2)
    appended.write_bytes(appended.read_bytes() + b"what a phone adds to its videos")
    assert numbers_of(joined) == ALL * 2
    assert numbers_of(appended) == ALL


def test_a_cover_is_not_the_video():
    with av.open("a.mkv", "w") as container:
        cover = container.add_stream("mjpeg", 25, width=16, height=16, pix_fmt="yuvj420p")
        video = container.add_stream("ffv1", 25, width=WIDTH, height=HEIGHT)
        container.mux(cover.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))) + cover.encode())
        for number in ALL:
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture(number))))
        container.mux(video.encode())
    assert numbers_of(Path("a.mkv")) == ALL


def tagged(matrix):
    """An MP4 file with (a, b, c, d) in its track's display matrix."""
    data = bytearray(write("plain.mp4", times=range(3)).read_bytes())
    a, b, c, d = (round(value * 2**16) for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    Path("tagged.mp4").write_bytes(data)
    return Path("tagged.mp4")


ORIENTATIONS = {
    (1, 0, 0, 1): lambda pixels: pixels,
    (-1, 0, 0, 1): np.fliplr,
    (1, 0, 0, -1): np.flipud,
    (-1, 0, 0, -1): lambda pixels: np.rot90(pixels, 2),
    (0, -1, 1, 0): np.rot90,
    (0, 1, -1, 0): lambda pixels: np.rot90(pixels, -1),
    (0, 1, 1, 0): lambda pixels: np.flipud(np.rot90(pixels)),
    (0, -1, -1, 0): lambda pixels: np.fliplr(np.rot90(pixels)),
}


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("matrix", ORIENTATIONS, ids=str)
def test_all_eight_orientations(matrix, suffix):
    shown = pixels_of(copy_packets(tagged(matrix), f"copy{suffix}"))
    assert np.array_equal(shown, [ORIENTATIONS[matrix](pixels) for pixels in pixels_of(Path("plain.mp4"))])


@pytest.mark.official
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("matrix", ORIENTATIONS, ids=str)
def test_orientations_are_ffmpegs(matrix):
    path = tagged(matrix)
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-frames:v", "1", "shown.png"], check=True)
    with av.open("shown.png") as image:
        expected = next(image.decode(video=0)).to_ndarray(format="rgb24")
    assert np.abs(pixels_of(path)[0].astype(int) - expected).max() <= 3  # Versions of FFmpeg round colours differently.


def test_a_tag_inside_the_codec_holds_for_later_frames():
    plain = write("plain.h264", times=range(5))
    with av.open(plain) as container:
        tag = "h264_metadata=display_orientation=insert:flip=horizontal"
        tagger = av.BitStreamFilterContext(tag, container.streams.video[0])
        packets = [bytes(out) for packet in container.demux() if packet.size for out in tagger.filter(packet)]
    Path("tagged.h264").write_bytes(b"".join(packets))
    assert np.array_equal(pixels_of(Path("tagged.h264")), [np.fliplr(pixels) for pixels in pixels_of(plain)])


def test_a_slant_is_refused():
    with pytest.raises(InputError, match=r"tagged\.mp4: its rotation tag is 45 degrees"):
        VideoFrames.of(tagged((0.707, -0.707, 0.707, 0.707)))


def test_frames_are_freed_without_the_garbage_collector():
    path = tagged((-1, 0, 0, 1))
    gc.collect()
    gc.disable()
    try:
        pixels_of(path)
        assert not [item for item in gc.get_objects() if type(item) is av.VideoFrame and item.width]
    finally:
        gc.enable()


@pytest.mark.parametrize("share", [0.45, 0.9])
@pytest.mark.parametrize(
    ("suffix", "muxing"), [*((suffix, None) for suffix in WITH_LENGTHS), (".mp4", FASTSTART), (".mp4", FRAGMENTED)]
)
def test_a_truncated_video_is_refused(suffix, muxing, share):
    path = write(f"a{suffix}", muxing=muxing)
    os.truncate(path, int(path.stat().st_size * share) | 1)  # No container here has packets of an odd length.
    with pytest.raises(InputError, match=rf"a\{suffix}: the video is truncated"):
        VideoFrames.of(path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv"])
def test_a_video_that_ends_between_two_frames_is_refused(suffix):
    path = write(f"a{suffix}", muxing=FASTSTART if suffix == ".mp4" else None)
    os.truncate(path, packets_of(path)[20].pos)
    with pytest.raises(InputError, match="the video is truncated"):
        VideoFrames.of(path)


@pytest.mark.parametrize("suffix", WITH_LENGTHS)
def test_damage_in_the_middle_is_refused_each_time(suffix):
    path = write(f"a{suffix}")
    data = bytearray(path.read_bytes())
    start, end = len(data) * 4 // 10, len(data) * 6 // 10
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    for _attempt in range(2):
        with pytest.raises(InputError, match=rf"a\{suffix}: the video is damaged"):
            VideoFrames.of(path)


def test_whole_frames_lost_from_a_transport_stream_are_refused():
    path = write("a.ts")
    data, packets = path.read_bytes(), packets_of(path)
    path.write_bytes(data[: packets[15].pos] + data[packets[18].pos :])
    with pytest.raises(InputError, match="damaged: packets are missing"):
        VideoFrames.of(path)


def test_run_and_check_both_name_a_truncated_video(cli):
    Path("data").mkdir()
    os.truncate(write("data/a.mp4", muxing=FASTSTART), 9000)
    make.write(Path("data/a.txt"), "0,0,3,32\n")
    for outcome in cli("run", "data", "--tracker", "static"), cli("datasets", "check", "folder", "--data-root", "data"):
        assert outcome.code != 0
        assert "a.mp4: the video is truncated" in " ".join((outcome.out + outcome.err).split())


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_is_refused_under_any_name(playlist, name):
    write("real.ts")
    with pytest.raises(InputError, match=rf"{name}: not a readable video"):
        VideoFrames.of(make.write(Path(name), playlist))


def test_a_count_is_cached_until_the_file_is_written(monkeypatch):
    monkeypatch.setattr(counting, "_SECONDS_WORTH_CACHING", 0)
    path = write("a.mp4")
    assert len(VideoFrames.of(path)) == FRAMES
    with monkeypatch.context() as patch:
        patch.delattr(counting, "decode")
        assert len(VideoFrames.of(path)) == FRAMES
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:5000] + bytes(5000) + data[10000:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match="damaged"):
        VideoFrames.of(path)
