import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladon.protocol.codec import MalformedError, pack, unpack
from cladon.protocol.messages import Done, VersionError, decode, encode
from cladon.protocol.table import Table, concatenate, offsets_of

ROWS = st.lists(st.lists(st.integers(-9, 9), max_size=4), min_size=1, max_size=8)


def table_of(rows):
    columns = {
        "size": np.array([[len(row), 0] for row in rows], np.int16).reshape(-1, 2),
        "links.weight": np.array([value for row in rows for value in row], np.float64),
    }
    return Table(columns, {"links": offsets_of(np.array([len(row) for row in rows], int))})


def rows_of(table):
    table.check()
    rows = [row.tolist() for row in np.split(table["links.weight"], table.offsets["links"][1:])][
        :-1
    ]
    assert table["size"][:, 0].tolist() == [len(row) for row in rows]
    return rows


@given(ROWS, ROWS, st.data())
def test_a_ragged_table_behaves_as_a_list_of_rows(rows, others, data):
    table = table_of(rows)
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    start, stop = sorted(data.draw(st.integers(0, len(rows))) for _ in range(2))
    assert rows_of(table.take(picks)) == [rows[pick] for pick in picks]
    assert rows_of(table.slice(start, stop)) == rows[start:stop]
    assert rows_of(concatenate([table, table_of(others)])) == rows + others


@given(ROWS)
def test_a_table_survives_the_wire(rows):
    assert rows_of(decode(encode(Done(lease=1, seconds=0, rows=table_of(rows)))).rows) == rows


def test_an_array_travels_as_bytes_with_its_dtype_and_shape():
    packed = pack(np.arange(6, dtype=np.int8).reshape(2, 3).T)
    assert msgpack.unpackb(packed) == {
        "$array": bytes([0, 3, 1, 4, 2, 5]),
        "dtype": "|i1",
        "shape": [3, 2],
    }


@pytest.mark.parametrize(
    "value",
    [
        {"$array": bytes(8), "dtype": "|O", "shape": [1]},
        {"$array": bytes(8), "dtype": "<f8", "shape": [2]},
        Table({"a": np.zeros(2), "b": np.zeros(3)}),
        Table({"links.weight": np.zeros(2)}, {"links": np.array([0, 5])}),
        Table({"links.weight": np.zeros(2)}, {"links": np.array([0, 9, 2])}),
        Table({"a": np.zeros(1)}, {"links": np.zeros(0, np.int64)}),
    ],
)
def test_arrays_that_disagree_are_refused(value):
    with pytest.raises(MalformedError):
        unpack(pack(value))


@given(st.integers(0, 200), st.binary(max_size=6), st.integers(0, 6))
def test_a_damaged_message_decodes_or_is_called_malformed(place, junk, cut):
    frame = encode(Done(lease=1, seconds=0, rows=table_of([[1], [2, 3]])))
    try:
        message = decode(frame[:place] + junk + frame[place + cut :])
    except MalformedError:
        return
    message.rows.check()


def test_another_protocol_version_is_named():
    with pytest.raises(VersionError, match="version 99"):
        decode(msgpack.packb([99, "anything"]))
