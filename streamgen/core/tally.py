"""What became of the lines, and what the site's owner should know about it."""

from typing import Any

import msgspec

from streamgen.records.hits import OUTCOMES, Batch

_FADING = 0.999  # for each address looked at, so that the warning of a proxy ends once the log is put right
_FEWEST_ADDRESSES = 20
_TOLERATED_MALFORMED = 0.01


class Tally(msgspec.Struct):
    lines: dict[str, int] = msgspec.field(default_factory=dict)
    formats: list[str] = msgspec.field(default_factory=list)
    first_unread: str = ""
    proxied: float = 0.0  # of the addresses looked at lately
    looked_at: float = 0.0
    has_named_visitors: bool = False

    @classmethod
    def of(cls, batch: Batch) -> "Tally":
        lines = {name: count for name, count in zip(OUTCOMES, batch.outcomes.tolist(), strict=True) if count}
        return cls(lines, list(batch.formats), batch.first_unread, *batch.addresses, batch.has_named_visitors)

    def absorb(self, other: "Tally") -> None:
        for name, count in other.lines.items():
            self.lines[name] = self.lines.get(name, 0) + count
        self.formats += [name for name in other.formats if name not in self.formats]
        self.first_unread = self.first_unread or other.first_unread
        self.has_named_visitors |= other.has_named_visitors
        kept = _FADING**other.looked_at
        self.proxied = self.proxied * kept + other.proxied
        self.looked_at = self.looked_at * kept + other.looked_at

    @property
    def read(self) -> int:
        return sum(self.lines.values())

    @property
    def understood(self) -> bool:
        return any(name not in ("header", "malformed") for name in self.lines)

    def counts(self) -> dict[str, Any]:
        skipped = {name: self.lines[name] for name in OUTCOMES[1:] if name in self.lines}
        return {"read": self.read, "pages": self.lines.get("page", 0), "skipped": skipped}

    def warnings(self) -> list[str]:
        warnings = []
        if (malformed := self.lines.get("malformed", 0)) > _TOLERATED_MALFORMED * self.read and self.first_unread:
            warnings.append(
                f"{malformed:,} of {self.read:,} lines could not be read. If they are access log lines, give their "
                f"format with --log-format. For example: {self.first_unread}"
            )
        if self.looked_at >= _FEWEST_ADDRESSES and self.proxied > 0.5 * self.looked_at:
            warnings.append(
                "Most page views come from private addresses or a CDN's, or from ones that forward for others. If a "
                "proxy stands in front of this server, sessions cannot be trusted. Name any public proxy with "
                "--trusted-proxy. If the log lacks X-Forwarded-For, add it: $http_x_forwarded_for in nginx, "
                "%{X-Forwarded-For}i in Apache."
            )
        return warnings
