"""How Needle must spell values, worked out without it."""

import base64
import datetime
import decimal
import json
import math
import uuid

import numpy as np
import pyarrow as pa

from support.random_data import PER_SECOND


def iso(ns, kind):
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=ns // 10**9)
    if pa.types.is_date(kind):
        return moment.date().isoformat()
    fraction = f".{ns % 10**9:09}"[: len(str(PER_SECOND[kind.unit]))]
    if pa.types.is_time(kind):
        return moment.time().isoformat() + fraction
    return moment.isoformat() + fraction + ("Z" if kind.tz else "")


def as_json(value, kind, embed=False):
    """What JSON must hold for a value of support.rows.plain(), with fractions read as Decimal.

    JSON Lines embed a value of the type json.
    """
    is_a = pa.types
    if value is None:
        return None
    if is_a.is_struct(kind):
        return {field.name: as_json(value[field.name], field.type, embed) for field in kind}
    if is_a.is_map(kind):
        pairs = [(key, as_json(item, kind.item_type, embed)) for key, item in value]
        return dict(pairs) if kind.key_type == pa.string() else [{"key": k, "value": v} for k, v in pairs]
    if is_a.is_list(kind):
        return [as_json(item, kind.value_type, embed) for item in value]
    if embed and kind == pa.json_():
        return json.loads(value, parse_float=decimal.Decimal)
    if is_a.is_floating(kind):
        number = np.dtype(f"f{kind.byte_width}").type(value)
        finite = math.isfinite(number)
        return decimal.Decimal(np.format_float_scientific(number)) if finite else json.dumps(float(number))
    if is_a.is_temporal(kind):
        return iso(value, kind)
    if is_a.is_decimal(kind):
        return format(value, "f")
    if isinstance(value, bytes):
        return str(uuid.UUID(bytes=value)) if kind == pa.uuid() else base64.b64encode(value).decode()
    return value


def as_key(value, kind):
    """What a user types for a scalar of support.rows.plain()."""
    spelled = as_json(value, kind)
    return json.dumps(spelled) if isinstance(spelled, bool) else str(spelled)
