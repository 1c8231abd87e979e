import pytest

from openmontage.core.errors import InvalidFiles
from openmontage.core.pipeline import Input
from openmontage.project.batch import read_batch

DECLARED = {
    "topic": Input(),
    "duration": Input("number"),
    "profile": Input(choices=["16:9", "9:16"]),
    "no_music": Input("boolean"),
    "footage": Input("path", multiple=True),
}
EXPECTED = [{"topic": "rain, café", "duration": 12.5, "profile": "9:16", "no_music": True}, {"topic": "snow"}]


def read(tmp_path, text, name="list.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return read_batch(tmp_path / name, DECLARED)


@pytest.mark.parametrize(
    "text",
    [
        'topic,duration,profile,no_music\n"rain, café",12.5,9:16,yes\nsnow\n',
        "\ufeffTopic;Duration;Profile;No Music;;\r\nrain, café;12,5;09:16:00;TRUE;;\r\n;;;;;\r\nsnow;;;;;\r\n",
        '```csv\ntopic,# remarks,duration,profile,no_music\n"rain,\xa0café",soon,12.5,9:16,y\nsnow\n```\n',
        "sep=;\ntopic;duration;profile;no-music\nrain, café;12.50;9:16;x\nsnow",
        "Films for May\t\t\n\ntopic\tduration\tprofile\tno_music\n rain, café \t12.5\t9:16\t1\nsnow\t\t\t\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [row.inputs for row in read(tmp_path, text)] == EXPECTED


def test_yaml_takes_maps_and_bare_topics(tmp_path):
    text = "- {topic: 'rain, café', duration: 12.5, profile: 9:16, no_music: yes}\n- snow\n"
    assert [row.inputs for row in read(tmp_path, text, "list.yml")] == EXPECTED


def test_paths_are_beside_the_list_and_an_id_is_no_input(tmp_path):
    (row,) = read(tmp_path, "id,footage\n007,a | b\n")
    assert (row.id, row.inputs) == ("007", {"footage": [str(tmp_path / "a"), str(tmp_path / "b")]})


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("rain,1.234", "plain number"),
        ("rain,0:30", "plain number"),
        ("rain,5,snow", "no heading"),
        ("Total,35", "total"),
    ],
)
def test_a_doubtful_cell_spoils_only_its_row(tmp_path, cells, cause):
    bad, good = read(tmp_path, f"topic,duration\n{cells}\nsnow,5\n")
    assert (bad.number, good.number, good.problem) == (2, 3, None) and cause in bad.problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("topic,duraton\nrain,5", 'Did you mean "duration"'),
        ("rain\nsnow", "no header"),
        ("topic\n", "no rows"),
        ('topic\n"rain\nsnow', "quotes"),
    ],
)
def test_a_broken_list_is_refused_whole(tmp_path, text, cause):
    with pytest.raises(InvalidFiles, match=cause):
        read(tmp_path, text)
