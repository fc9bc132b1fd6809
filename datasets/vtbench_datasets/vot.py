"""The datasets in the VOT toolkit's layout: its short-term, long-term and VOTS challenges, and DiDi."""

from functools import partial
from typing import ClassVar, Literal
from urllib.parse import urljoin

from pydantic import BaseModel, Field

from vtbench.io.download import Archive, fetch, install
from vtbench.io.names import plain_name
from vtbench.io.reading import read_json, validate
from vtbench.io.writing import write_text
from vtbench.plugins.dataset import DatasetOptions
from vtbench.support.errors import InputError
from vtbench_datasets.common import DownloadOptions
from vtbench_datasets.vot_layout import VotLayout

_EDITION = "the challenge to download, and its folder under the data root"


class _Link(BaseModel):
    url: str


class _Described(BaseModel):
    name: str
    annotations: _Link
    channels: dict[str, _Link]


class _Description(BaseModel):
    sequences: list[_Described]


class _Challenge(VotLayout):
    editions: ClassVar[dict[str, str]]
    """Where the challenge's server has each."""

    def download(self) -> None:
        if self.options.edition is None:
            raise InputError(
                f"say which edition to download, as in {self.name}:edition={next(iter(self.editions))}; "
                f"there are: {', '.join(self.editions)}"
            )
        root = self.root / self.options.edition
        folder_on_server = self.editions[self.options.edition]
        url = self.options.address(f"https://data.votchallenge.net/{folder_on_server}/description.json")
        fetch(url, file := root / "description.json")
        sequences = validate(_Description, read_json(file), url).sequences
        archives = [
            Archive(
                urljoin(url, source.url),
                partial(_place, (plain_name(sequence.name), *folder)),
                f"{sequence.name}-{len(folder)}",
            )
            for sequence in sequences
            for folder, source in (((), sequence.annotations), (("color",), sequence.channels["color"]))
        ]
        install(archives, root)
        write_text(root / "list.txt", "".join(f"{sequence.name}\n" for sequence in sequences))


def _place(folder: tuple[str, ...], parts: tuple[str, ...]) -> tuple[str, ...]:
    return *folder, parts[-1]


class VotOptions(DownloadOptions):
    edition: Literal["2016", "2017", "2018", "2019", "2020", "2021", "2022", "2022-boxes"] | None = Field(
        None, description=_EDITION
    )


class Vot(_Challenge):
    """VOT's short-term challenges: boxes, polygons or masks. Run in one pass, or with the protocol vot-anchors."""

    Options = VotOptions
    protocols = ("vot",)
    editions: ClassVar[dict[str, str]] = {
        "2016": "vot2016/main",
        "2017": "vot2017/main",
        "2018": "vot2018/main",
        "2019": "vot2019/main",
        "2020": "vot2020/shortterm",
        "2021": "vot2021/shortterm",
        "2022": "vot2022/sts",
        "2022-boxes": "vot2022/stb",
    }


class VotLongTermOptions(DownloadOptions):
    edition: Literal["2018", "2019", "2022"] | None = Field(None, description=_EDITION)


class VotLongTerm(_Challenge):
    """VOT's long-term challenges, in which the object leaves and returns. Those of 2020 and 2021 used 2019's data."""

    Options = VotLongTermOptions
    protocols = ("long-term",)
    editions: ClassVar[dict[str, str]] = {"2018": "vot2018/longterm", "2019": "vot2019/longterm", "2022": "vot2022/lt"}


class VotsOptions(DownloadOptions):
    edition: Literal["2023", "2026", "vost", "vost-val"] | None = Field(None, description=_EDITION)


class Vots(_Challenge):
    """The VOTS challenges: masks of several objects. Those of 2024 and 2025 used 2023's data."""

    Options = VotsOptions
    protocols = ("vots",)
    layout = "list.txt and <sequence>/{color,groundtruth_<object>.txt}"
    names_objects = True
    editions: ClassVar[dict[str, str]] = {
        "2023": "vots2023/dataset",
        "2026": "vots2026/main",
        "vost": "vots2024/vost",
        "vost-val": "vots2024/vost-val",
    }


class Didi(VotLayout):
    """DiDi (Videnovic et al., 2025): sequences with distractors, prompted by a mask and scored on boxes."""

    Options = DatasetOptions
    protocols = ("vot",)
    source = "https://go.vicos.si/didi"
