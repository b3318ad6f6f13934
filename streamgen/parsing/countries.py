"""A visitor's country, from a database on this machine."""

from contextlib import suppress
from typing import Any

import maxminddb

from streamgen.errors import UsageError
from streamgen.records.traits import country_code


class Countries:
    """Reads the MMDB files of MaxMind, DB-IP and IPinfo."""

    def __init__(self, path: str) -> None:
        try:
            self._database = maxminddb.open_database(path)
        except (OSError, maxminddb.InvalidDatabaseError) as error:
            reason = str(getattr(error, "strerror", None) or error)
            reason += "" if reason.endswith((".", "?")) else "."
            raise UsageError(
                f"Cannot read {path} as a .mmdb database: {reason} Give --geoip another file, or '' to do without."
            ) from None

    def code_of(self, address: str | None) -> int:
        record: Any = None
        with suppress(ValueError):  # no address, or IPv6 in a database without it
            record = self._database.get(address or "")
        country = (record.get("country_code") or record.get("country")) if isinstance(record, dict) else ""
        return country_code((country.get("iso_code") if isinstance(country, dict) else country) or "")
