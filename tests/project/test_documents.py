import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmontage.core.errors import InvalidFiles
from openmontage.project.documents import read_document
from openmontage.project.text import MAX_FILE_BYTES
from openmontage.project.yaml_tree import parse_yaml, to_json

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
REFUSED = {
    "tab.yaml": ("a:\n\tb: 1", ":2: the line is indented with a tab"),
    "tab-after-value.yaml": ("a:\n  b: 1\n\tc: 2", ":3: the line is indented with a tab"),
    "no-break.yaml": ("a:\xa01\nb: 2", ":1: the line has a no-break space"),
    "fence.yaml": ("```yaml\na: 1\n```", ":1: the line is a Markdown fence"),
    "latin.yaml": ("a: 1\nb: café".encode("cp1252"), ":2: the file's encoding is not UTF-8"),
    "wide.yaml": ("a: 1".encode("utf-16"), "encoding is not UTF-8"),
    "control.yaml": ("a: \x1b[1m", "U+001B"),
    "colons.yaml": ("- a: b: c", ":1: not valid YAML"),
    "two.yaml": ("a: 1\n---\nb: 2", "second document"),
    "tag.yaml": ("a: !!python/name:os.getcwd", "YAML tag"),
    "circular.yaml": ("a: &a [*a]", "no complete anchor"),
    "repeated.yaml": ("a: 1\na: 2", ':2: the key "a" is repeated'),
    "repeated.json": ('{"a": 1,\n\t"a": 2}', ':2: the key "a" is repeated'),
    "comma.json": ('{"a": 1,\n}', "not valid JSON"),
    "nan.json": ("[NaN]", "NaN"),
    "infinite.json": ("[1e999]", "infinite"),
    "surrogate.json": ('"\\ud800"', "half of a character"),
    "deep.yaml": ("[" * 200_000, "limit of 64 levels"),
    "deep.json": ("[" * 200_000, "limit of 64 levels"),
    "just-too-deep.json": ("[" * 65 + "]" * 65, "limit of 64 levels"),
    "deep-by-alias.yaml": (TOWER, "limit of 64 levels"),
    "laughs.yaml": (LAUGHS, "aliases expanded"),
    "long-by-alias.yaml": (f"- &a {'x' * 100_000}\n" + "- *a\n" * 200, "aliases expanded"),
    "large.yaml": (b"#" * (MAX_FILE_BYTES + 1), "limit of 8 MB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(folder, name):
    content, message = REFUSED[name]
    with pytest.raises(InvalidFiles) as caught:
        read_document(folder.write(name, content))
    assert message in caught.value.message


def test_a_missing_file(tmp_path):
    with pytest.raises(InvalidFiles, match="cannot be read"):
        read_document(tmp_path / "gone.json")


def test_only_what_json_has_is_typed(folder):
    path = folder.write("a.yaml", "---\nv: [2026-01-02, no, 1:30, 007, .inf, '3', 3, -1.5, 1e3, True, ~]\n1:\n---\n")
    values = ["2026-01-02", "no", "1:30", "007", ".inf", "3", 3, -1.5, 1000.0, True, None]
    assert read_document(path) == {"v": values, "1": None}


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_nesting_up_to_the_limit_is_read(folder, name):
    text = "[" * 64 + "]" * 64
    assert read_document(folder.write(name, text)) == json.loads(text)


WORDS = st.text(st.characters(categories=["L", "N", "P"]))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS


@given(st.recursive(SCALARS, lambda values: st.lists(values) | st.dictionaries(WORDS, values)))
def test_json_means_the_same_when_read_as_yaml(value):
    tree, problems = parse_yaml(json.dumps(value, ensure_ascii=False), "a.yaml")
    assert (to_json(tree), problems) == (value, [])
