import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from turnfeed.install import json_edit

TEXT = st.text('ab{}[],:" \\\né')
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(TEXT, VALUES, min_size=1, max_size=4)
SPELLINGS = st.fixed_dictionaries(
    {
        "indent": st.sampled_from([None, 0, 2, 4, "\t"]),
        "separators": st.sampled_from([None, (",", ":"), (" , ", " : ")]),
        "ensure_ascii": st.booleans(),
    }
)
steady = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


@steady
@given(OBJECTS, VALUES, SPELLINGS, st.sampled_from(["\n", "\r\n"]))
def test_removing_what_was_added_restores_every_character(document, value, spelling, newline):
    text = json.dumps(document, **spelling).replace("\n", newline)
    added = json_edit.put(text, ["new"], value)
    assert json.loads(added) == {**document, "new": value}
    assert json_edit.remove(added, ["new"]) == text


@steady
@given(st.lists(VALUES, min_size=1, max_size=4), VALUES, SPELLINGS, st.data())
def test_any_item_can_be_replaced_or_removed(items, value, spelling, data):
    text = json.dumps({"list": items}, **spelling)
    at = data.draw(st.integers(0, len(items) - 1))
    before, after = items[:at], items[at + 1 :]
    assert json.loads(json_edit.put(text, ["list", at], value))["list"] == [*before, value, *after]
    assert json.loads(json_edit.remove(text, ["list", at]))["list"] == before + after


def test_an_empty_container_is_filled_at_its_own_depth():
    text = '{\n\t"a": {\n\t\t"b": []\n\t}\n}'
    assert json_edit.put(text, ["a", "b", 0], {"c": 1}) == json.dumps({"a": {"b": [{"c": 1}]}}, indent="\t")


def test_the_last_of_a_repeated_key_is_the_one_edited():
    assert json_edit.put('{"a": 1, "a": 2}', ["a"], 3) == '{"a": 1, "a": 3}'
