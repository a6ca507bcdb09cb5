from hypothesis import given, settings
from hypothesis import strategies as st

from mcphub.chat import Call, Reply, Result, Undone, User, window
from mcphub.chat.messages import well_formed

ids = st.sampled_from("abc")
texts = st.builds(str.__mul__, st.sampled_from(["word ", "中", '"\n']), st.integers(0, 900))
calls = st.lists(ids, unique=True).map(lambda some: tuple(Call(id, "tool", {}) for id in some))
messages = st.lists(
    st.builds(User, st.just("Go"))
    | st.builds(Reply, st.just("Yes"), calls)
    | st.builds(Result, ids, st.just("tool"), texts)
    | st.builds(Undone, ids),
    max_size=25,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(messages, st.integers(300, 3000))
def test_any_history_is_sent_in_pairs_and_within_the_room(history, room):
    whole = well_formed([User("Start"), *history])
    sent = window.fit(whole, room)
    assert window.size(sent) <= room
    assert isinstance(sent[0], User)
    assert [each for each in whole if isinstance(each, User)][-1] in sent
    waiting = set()
    for message in sent:
        if isinstance(message, Result):
            waiting.remove(message.id)
        else:
            assert not waiting
            waiting = {call.id for call in getattr(message, "calls", ())}
    assert not waiting
    assert (sent == whole) == (window.size(whole) <= room)


def test_older_and_longer_results_are_cut_first():
    def step(*sizes):
        asked = Reply("", tuple(Call(str(size), "tool", {}) for size in sizes))
        return [asked, *(Result(str(size), "tool", "x" * size) for size in sizes)]

    sent = window.fit([User("Go"), *step(9000), *step(300, 30_000)], 2000)
    old, short, long = (each.text for each in sent if isinstance(each, Result))
    assert "xx" not in old
    assert short == "x" * 300
    assert long.startswith("x" * 4000) and "not the whole result" in long


def test_the_model_hears_of_an_undo():
    told = well_formed([User("Write"), Reply("Done"), Undone("c1"), User("And now?")])
    assert told[-1] == User("[I have undone these changes: c1]\n\nAnd now?")
