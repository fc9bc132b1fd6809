import vtbench


class Clips(vtbench.Dataset):
    """A folder for each clip, with its frames and a file boxes.txt."""

    protocols = ("otb", "fmox")
    layout = "<clip>/ with frames and boxes.txt"

    def scan(self):
        return [vtbench.Entry(folder.name, location=folder) for folder in vtbench.subfolders(self.root)]

    def load(self, entry):
        images = vtbench.images_in(entry.location)
        boxes, annotated = vtbench.read_boxes(entry.location / "boxes.txt")
        if len(boxes) != len(images):
            raise vtbench.InputError(f"{entry.location}: has {len(boxes)} boxes for {len(images)} frames")
        frames = vtbench.ImageFrames(list(images), list(images.values()))
        return vtbench.Sequence(entry.name, frames, [vtbench.Target(1, boxes, annotated)], truth="boxes")
