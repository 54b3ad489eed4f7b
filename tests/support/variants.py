"""VARIANT's binary form (VariantEncoding.md), and Parquet files that hold it."""

import base64
import datetime
import decimal
import json
import struct
import uuid

from support import handmade as hand

VARIANT = {10: {16: {1: hand.Raw(3, b"\1")}}}
NO_NAMES = b"\x01\0\0"
EPOCH = datetime.datetime(1970, 1, 1)


def loads(text):
    """JSON with every digit of its numbers."""
    return None if text is None else json.loads(text, parse_float=decimal.Decimal)


def number(data, signed=False):
    return int.from_bytes(data, "little", signed=signed)


def numbers(data, size, count):
    return [number(data[i * size : (i + 1) * size]) for i in range(count)], data[size * count :]


def split(data):
    """The names in the metadata that `data` starts with, and what follows it."""
    size = (data[0] >> 6) + 1
    (count,), data = numbers(data[1:], size, 1)
    offsets, data = numbers(data, size, count + 1)
    return [data[offsets[i] : offsets[i + 1]].decode() for i in range(count)], data[offsets[-1] :]


def moment(data, digits):
    seconds, fraction = divmod(number(data[:8], signed=True), 10**digits)
    return f"{(EPOCH + datetime.timedelta(seconds=seconds)).isoformat()}.{fraction:0{digits}}"


def shortest_float32(data):
    (value,) = struct.unpack_from("<f", data)
    spellings = (f"{value:.{digits}e}" for digits in range(9))
    return decimal.Decimal(next(text for text in spellings if struct.pack("<f", float(text)) == data[:4]))


def primitive(kind, data):
    if 3 <= kind <= 6:
        return number(data[: 1 << kind - 3], signed=True)
    if 8 <= kind <= 10:
        return decimal.Decimal(f"{number(data[1 : 1 + (4 << kind - 8)], signed=True)}e-{data[0]}")
    return {
        0: lambda: None,
        1: lambda: True,
        2: lambda: False,
        7: lambda: decimal.Decimal(repr(struct.unpack_from("<d", data)[0])),
        11: lambda: str(EPOCH.date() + datetime.timedelta(number(data[:4], signed=True))),
        12: lambda: moment(data, 6) + "Z",
        13: lambda: moment(data, 6),
        14: lambda: shortest_float32(data),
        15: lambda: base64.b64encode(data[4 : 4 + number(data[:4])]).decode(),
        16: lambda: data[4 : 4 + number(data[:4])].decode(),
        17: lambda: moment(data, 6)[11:],
        18: lambda: moment(data, 9) + "Z",
        19: lambda: moment(data, 9),
        20: lambda: str(uuid.UUID(bytes=data[:16])),
    }[kind]()


def decode(names, data):
    """A value, as `loads` gives the JSON that Needle must make of it."""
    kind, header, data = data[0] & 3, data[0] >> 2, data[1:]
    if kind == 0:
        return primitive(header, data)
    if kind == 1:
        return data[:header].decode()
    (count,), data = numbers(data, 4 if header & (16 if kind == 2 else 4) else 1, 1)
    ids, data = numbers(data, (header >> 2 & 3) + 1, count if kind == 2 else 0)
    offsets, data = numbers(data, (header & 3) + 1, count + 1)
    values = [decode(names, data[offset:]) for offset in offsets[:-1]]
    return {names[i]: value for i, value in zip(ids, values, strict=True)} if kind == 2 else values


def metadata(*names):
    ends = [sum(map(len, names[:i])) for i in range(len(names) + 1)]
    return b"\xc1" + hand.int32s([len(names), *ends]) + b"".join(names)


def array(data, offsets):
    return b"\x1f" + hand.int32s([len(offsets), *offsets, len(data)]) + data


def record(data, ids, offsets):
    return b"\x7e" + hand.int32s([len(ids), *ids, *offsets, len(data)]) + data


def variant_file(names, value, annotation=VARIANT, ids=False):
    """One row: the key k, which is "a", and the unshredded variant v."""
    parts = [hand.leaf(name, hand.BYTE_ARRAY) for name in ("metadata", "value")]
    key = hand.leaf("k", hand.BYTE_ARRAY, converted=hand.UTF8, more={9: 1 if ids else None})
    variant = hand.group("v", hand.REQUIRED, *parts)
    variant[0] |= {**annotation, 9: 2 if ids else None}
    chunks = [hand.Chunk([hand.data_page(1, hand.prefixed(data))], 1) for data in (b"a", names, value)]
    return hand.parquet_file([key, variant], [(1, chunks)])
