# The public names. Type checkers read this file, and so does `__init__.py` when the package is imported.
# `X as X` is how a stub exports a name.

from .commands.check_tracker import check_tracker as check_tracker
from .commands.compare import compare as compare
from .commands.compare import save_baseline as save_baseline
from .commands.datasets import check_dataset as check_dataset
from .commands.datasets import download_dataset as download_dataset
from .commands.doctor import doctor as doctor
from .commands.experiment import run_experiment as run_experiment
from .commands.export import export as export
from .commands.import_ import import_ as import_
from .commands.plugins import datasets as datasets
from .commands.plugins import protocols as protocols
from .commands.plugins import trackers as trackers
from .commands.plugins import trainers as trainers
from .commands.report import report as report
from .commands.run.api import run as run
from .commands.show import show as show
from .commands.train import train as train
from .data.boxes import Box as Box
from .data.boxes import Size as Size
from .data.frames import ArrayFrames as ArrayFrames
from .data.frames import Frames as Frames
from .data.frames import ImageFrames as ImageFrames
from .data.masks import Region as Region
from .data.sequence import Sequence as Sequence
from .data.sequence import Target as Target
from .io.finding import images_in as images_in
from .io.finding import subfolders as subfolders
from .io.labels.text import read_boxes as read_boxes
from .io.video import VideoFrames as VideoFrames
from .plugins.dataset import Dataset as Dataset
from .plugins.dataset import DatasetOptions as DatasetOptions
from .plugins.dataset import Entry as Entry
from .plugins.options import Options as Options
from .plugins.protocol import Curve as Curve
from .plugins.protocol import Metric as Metric
from .plugins.protocol import Protocol as Protocol
from .plugins.protocol import TrackValues as TrackValues
from .plugins.registry import open_dataset as open_dataset
from .plugins.runtime import Runtime as Runtime
from .plugins.tracker import BaseTracker as BaseTracker
from .plugins.tracker import Prediction as Prediction
from .plugins.tracker import Prompt as Prompt
from .plugins.tracker import StagedTracker as StagedTracker
from .plugins.tracker import Step as Step
from .plugins.tracker import Tracker as Tracker
from .plugins.trainer import Trainer as Trainer
from .reporting.tables import Tables as Tables
from .running.api import load_tracker as load_tracker
from .running.api import track as track
from .support.errors import InputError as InputError
from .support.errors import TrackerError as TrackerError

__version__: str
