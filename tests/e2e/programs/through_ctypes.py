"""Records from Python, through the plain functions of <lookback/api.h>.

lookback record -o trace -- python3 through_ctypes.py [PATH/liblookback.so]
"""

import sys
from collections.abc import Callable
from ctypes import CDLL, Structure, byref, c_char_p, c_size_t, c_uint32, c_void_p, cast, sizeof

library = CDLL(sys.argv[1] if len(sys.argv) > 1 else "liblookback.so.1")
INFO = 2
CODES = {int: 9, str: 14}  # LOOKBACK_TYPE_I64 and LOOKBACK_TYPE_TEXT


# Each struct begins with its own size, so a binding declares only as much as it uses.
class Field(Structure):
    _fields_ = [("size", c_size_t), ("key", c_char_p), ("type", c_uint32)]


class Definition(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("kind", c_uint32),
        ("level", c_uint32),
        ("fields", c_void_p),
        ("field_count", c_size_t),
    ]


class Value(Structure):
    _fields_ = [("data", c_char_p), ("size", c_size_t)]


def define(name: str, **types: type) -> Callable[..., None]:
    """Returns a function that records one event, given a value for each field."""
    each = [Field(sizeof(Field), key.encode(), CODES[kind]) for key, kind in types.items()]
    fields = (Field * len(each))(*each)
    whole = Definition(
        sizeof(Definition), name.encode(), 0, INFO, cast(fields, c_void_p), len(types)
    )
    event = c_void_p()
    if library.lookback_define(byref(whole), byref(event)) != 0:
        raise ValueError(f"can't define {name}")

    def emit(*values: int | str) -> None:
        raw = [
            v.encode() if isinstance(v, str) else v.to_bytes(8, "little", signed=True)
            for v in values
        ]
        array = (Value * len(raw))(*(Value(data, len(data)) for data in raw))
        if library.lookback_emit(event, array, c_size_t(len(raw))) != 0:
            raise ValueError(f"wrong values for {name}")

    return emit


query = define("py.query", table=str, rows=int)
query("users", 7)
query("größen", -1)
