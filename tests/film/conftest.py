import pytest

from tests.clips import make_clip
from tests.film.crew import COLOURS, Production
from tests.wire import WireServer


def coloured_clips(folder, seconds):
    for name, colour in COLOURS.items():
        make_clip(folder / f"{name}.mp4", colour, seconds=seconds)
    return folder


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return coloured_clips(tmp_path_factory.mktemp("my footage é"), 2)


@pytest.fixture(scope="session")
def long_colours(tmp_path_factory):
    return coloured_clips(tmp_path_factory.mktemp("long"), 5)


@pytest.fixture
def production(tmp_path):
    (tmp_path / "project").mkdir()
    with WireServer(lambda request: made.answer(request)) as server:
        made = Production(tmp_path / "project", server)
        made.configure()
        yield made


@pytest.fixture
async def studio(production):
    async with production.studio() as opened:
        yield opened
