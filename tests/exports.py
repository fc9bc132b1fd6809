"""Objects' boxes, written as labelling tools save them. An object is a dict from frame to (x, y, width, height)."""

import json
from pathlib import Path

import av

from tests import make

HEIGHT, WIDTH = make.SIZE
COUNT = 12
LEAVING = {frame: (4 + 2 * frame, 6 + frame, 12, 10) for frame in range(8)}
ENTERING = {frame: (50 - frame, 30, 9, 8 + frame) for frame in range(3, COUNT)}
OBJECTS = [LEAVING, ENTERING]


def video(path, count=COUNT, rate=25):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "bf": "2", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = make.SIZE
        for frame in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(make.picture(make.square(frame)), "rgb24")))
        container.mux(stream.encode())


def images(folder, name="frame_{:06d}.PNG", numbers=range(COUNT)):
    for number in numbers:
        make.save(make.picture(make.square(number)), Path(folder, name.format(number)))


def key_frames(boxes):
    """Those frames from which all others follow by interpolation."""

    def follows(frame):
        near = [boxes.get(frame + step) for step in (-1, 0, 1)]
        return all(near) and all(before + after == 2 * now for before, now, after in zip(*near, strict=True))

    return [frame for frame in sorted(boxes) if not follows(frame)]


def mot(objects, rest=(1, 1, 1.0)):
    return make.lines((f + 1, n, *box, *rest) for n, boxes in enumerate(objects, 1) for f, box in boxes.items())


def cvat_tracks(objects, count=COUNT, only_keys=False, task="", number=lambda frame: frame):
    text = ""
    for index, boxes in enumerate(objects):
        keys = key_frames(boxes)
        shapes = [(frame, boxes[frame], 0) for frame in (keys if only_keys else boxes)]
        shapes += [(frame + 1, boxes[frame], 1) for frame in boxes if frame + 1 not in boxes and frame + 1 < count]
        text += f'<track id="{index}" label="thing" source="manual" {task}>\n'
        for frame, (x, y, w, h), outside in sorted(shapes):
            text += (
                f'<box frame="{number(frame)}" keyframe="{int(outside or frame in keys)}" outside="{outside}" '
                f'occluded="0" xtl="{x:.2f}" ytl="{y:.2f}" xbr="{x + w:.2f}" ybr="{y + h:.2f}" z_order="0">\n</box>\n'
            )
        text += "</track>\n"
    return text


def cvat_task(source="clip.mp4", count=COUNT, first=0, step=1, id=7):
    return (
        f"<task><id>{id}</id><name>Monday</name><size>{count}</size><mode>interpolation</mode><subset>default</subset>"
        f"<start_frame>{first}</start_frame><stop_frame>{first + step * (count - 1)}</stop_frame>"
        f"<frame_filter>{f'step={step}' if step > 1 else ''}</frame_filter>"
        f"<original_size><width>{WIDTH}</width><height>{HEIGHT}</height></original_size>"
        f"<source>{source}</source></task>"
    )


def cvat(tracks, meta=None):
    head = '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
    return f"{head}<meta>{meta or cvat_task()}</meta>\n{tracks}</annotations>\n"


def studio_regions(objects, count=COUNT, rate=25):
    def key(frame, boxes):
        x, y, w, h = boxes[frame]
        percent = {"x": 100 * x / WIDTH, "y": 100 * y / HEIGHT, "width": 100 * w / WIDTH, "height": 100 * h / HEIGHT}
        return {"frame": frame + 1, "enabled": frame + 1 in boxes, "rotation": 0, "time": (frame + 1) / rate} | percent

    about = {"framesCount": count, "duration": count / rate, "labels": ["thing"]}
    return [about | {"sequence": [key(frame, boxes) for frame in key_frames(boxes)]} for boxes in objects]


def studio_task(regions, address="/data/upload/3/5e1f02ab-clip.mp4"):
    result = [{"type": "videorectangle", "from_name": "box", "to_name": "video", "value": value} for value in regions]
    return {"id": 1, "data": {"video": address}, "annotations": [{"result": result, "was_cancelled": False}]}


def yolo(objects, name, count=COUNT, first=0, ids=True, empty_files=False):
    """The text of each file."""
    files = {}
    for frame in range(count):
        present = [(n, *boxes[frame]) for n, boxes in enumerate(objects) if frame in boxes]
        text = "".join(
            f"0 {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f} {w / WIDTH:.6f} {h / HEIGHT:.6f}"
            + (f" {n}\n" if ids else "\n")
            for n, x, y, w, h in present
        )
        if text or empty_files:
            files[name.format(frame + first)] = text
    return files


def coco(objects, count=COUNT, name="frame_{:06d}.PNG", track=lambda n: {"attributes": {"track_id": n}}):
    listed = [{"id": f + 1, "file_name": name.format(f), "width": WIDTH, "height": HEIGHT} for f in range(count)]
    annotations = [
        {"image_id": frame + 1, "category_id": 1, "bbox": box, "segmentation": [], "iscrowd": 0} | track(n)
        for n, boxes in enumerate(objects)
        for frame, box in boxes.items()
    ]
    return {"images": listed, "annotations": annotations, "categories": [{"id": 1, "name": "thing"}]}


def box_file(boxes, count=COUNT):
    return make.lines(boxes.get(frame, (0, 0, 0, 0)) for frame in range(count))


def save(files, root="data"):
    for name, content in files.items():
        make.write(Path(root, name), content if isinstance(content, str) else json.dumps(content))
