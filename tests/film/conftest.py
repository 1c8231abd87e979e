import pytest

from tests.clips import make_clip
from tests.film.crew import COLOURS, Production
from tests.wire import WireServer


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my footage é")
    for name, colour in COLOURS.items():
        make_clip(folder / f"{name}.mp4", colour, seconds=2)
    return folder


@pytest.fixture(scope="session")
def long_colours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for name, colour in COLOURS.items():
        make_clip(folder / f"{name}.mp4", colour, seconds=5)
    return folder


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
