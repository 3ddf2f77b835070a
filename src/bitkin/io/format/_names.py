"""Dates, periods, bins and the like, which may name a group, as text and numbers."""

import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

_PLAIN = {"date": datetime.date, "time": datetime.time}


def parts_of(value: Any) -> list[Any] | None:
    """The kind, and what `from_parts` needs. It gives None for a value of any other type."""
    match type(value).__module__.partition(".")[0], type(value).__name__:
        case ("datetime", "datetime" as kind) | ("pandas", "Timestamp" as kind):
            return [kind, value.isoformat(), getattr(value.tzinfo, "key", None)]
        case "datetime", "date" | "time" as kind:
            return [kind, value.isoformat()]
        case "datetime", "timedelta":
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case ("decimal", "Decimal" as kind) | ("pandas", "Timedelta" as kind):
            return [kind, str(value)]
        case "pandas", "Period":
            return ["Period", value.ordinal, value.freqstr]
        case "pandas", "Interval":
            return ["Interval", value.left, value.right, value.closed]
    return None


def from_parts(kind: str, *parts: Any) -> Any:
    if kind in _PLAIN:
        return _PLAIN[kind].fromisoformat(*parts)  # type: ignore[attr-defined]
    if kind == "datetime":
        time = datetime.datetime.fromisoformat(parts[0])
        return time.astimezone(ZoneInfo(parts[1])) if parts[1] else time
    if kind in ("timedelta", "Decimal"):
        return datetime.timedelta(*parts) if kind == "timedelta" else Decimal(*parts)
    import pandas as pd  # whoever saved these had it

    return {
        "Timestamp": lambda text, zone: (
            pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
        ),
        "Timedelta": pd.Timedelta,
        "Period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        "Interval": pd.Interval,
    }[kind](*parts)
