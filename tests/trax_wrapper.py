"""A TraX tracker as a program: it follows the bright pixels, and goes wrong on request.

python trax_wrapper.py rectangle|polygon|mask [crash|hang|raise]
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import trax
from PIL import Image

kind, fault = sys.argv[1], "".join(sys.argv[2:])
end = os.environ.get("LINE_END", "")  # Under the VOT toolkit, a print without one makes it wait for ever.
print("loading, with the path", os.environ.get("PYTHONPATH"), end=end)
server = trax.Server([kind], ["path"], ["color"], metadata={"vot": "python"})
request = server.wait()
((prompt, _),) = request.objects
print("prompted with", prompt, file=sys.stderr)
server.status(request.objects)
first = request.image["color"].path()
while (request := server.wait()).type == "frame":
    assert Path(first).exists()
    path = request.image["color"].path()
    if fault and Path(path).parent.parent.name == "b":
        helper = subprocess.Popen(["sleep", "60"])
        Path("pids").write_text(f"{os.getpid()} {helper.pid}")
        print("about to", fault)
        {"crash": os.abort, "hang": lambda: time.sleep(60), "raise": lambda: 1 / 0}[fault]()
    pixels = np.asarray(Image.open(path))[..., 0] > 128
    rows, columns = np.nonzero(pixels)
    x, y, width, height = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    if kind == "mask":
        region = trax.Mask.create(pixels.astype(np.uint8))
    elif kind == "polygon":
        region = trax.Polygon.create([(x, y), (x + width, y + 1), (x + 1, y + height)])
    else:
        region = trax.Rectangle.create(x, y, width, height)
    print("50%", end=end)
    server.status([(region, {"confidence": 0.5})])
