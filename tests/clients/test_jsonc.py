import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmind.text import jsonc

KEYS = st.sampled_from(["a", "b", "//", "é"])
VALUES = st.recursive(
    st.sampled_from([1, True, None, "/* x */", ",]", '"\\']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=3)


@settings(max_examples=200)
@given(OBJECTS, OBJECTS, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_change_gives_the_new_value_and_strict_json_stays_strict(old, new, indent, commented):
    text = json.dumps(old, indent=indent)
    if commented:
        assert jsonc.loads(jsonc.updated(text.replace("\n", " // note\n"), new)) == new
    else:
        assert json.loads(jsonc.updated(text, new)) == new


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1}',
        '{\n\t"a": 1.50 // why\n}\n',
        '\ufeff// top\r\n{\r\n    "a": [1, 2,], /* b */\r\n}\r\n',
        "{\n  // nothing yet\n}\n",
        '{ "url": "https://example.com/*", "a": 1, "a": 2 }',
        "{}",
    ],
)
def test_adding_a_member_and_removing_it_gives_the_same_text(text):
    value = jsonc.loads(text)
    added = jsonc.updated(text, value | {"new": {"deep": [1]}})
    assert jsonc.loads(added) == value | {"new": {"deep": [1]}}
    assert jsonc.updated(added, value) == text


def test_a_new_member_follows_the_files_style_and_leaves_a_comment_beside_its_own():
    added = jsonc.updated('{\r\n\t"a": 1 // why\r\n}', {"a": 1, "b": {"c": 2}})
    assert added == '{\r\n\t"a": 1, // why\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}'


@pytest.mark.parametrize("text", ["{,}", '{"a": [1,,]}', '{"a": 1} /* open', "{'a': 1}"])
def test_other_faults_are_errors(text):
    with pytest.raises(json.JSONDecodeError):
        jsonc.loads(text)


@pytest.mark.parametrize("text", ["{} " + "/* " * 300_000, '"' + '\\"' * 400_000], ids=["comment", "string"])
def test_what_is_never_closed_is_an_error_after_one_pass(text):
    """A search from each opening to the end would take an hour."""
    with pytest.raises(ValueError, match="line 1"):
        jsonc.loads(text)


def test_a_long_list_is_not_read_again_for_each_item():
    items = [{"command": f"hook {number}"} for number in range(10_000)]
    assert jsonc.loads(jsonc.updated(json.dumps(items), [*items, 1]))[-2:] == [items[-1], 1]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000", "\x1f"])
def test_a_space_that_json_does_not_know_stays_in_its_comment(space):
    text = f'{{\n  "a": 1 // Note{space}\n}}\n'
    added = jsonc.updated(text, {"a": 1, "b": 2})
    assert jsonc.loads(added) == {"a": 1, "b": 2}
    assert jsonc.updated(added, {"a": 1}) == text
    with pytest.raises(json.JSONDecodeError):
        jsonc.loads(space)
