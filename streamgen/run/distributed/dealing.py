"""Deals a piece's hits to the shards."""

from typing import NamedTuple

from streamgen.arrays import Array, distinct_ids
from streamgen.records.hits import Batch, Hits
from streamgen.sessions.introducing import introduce
from streamgen.settings import Settings, seconds

_LOW_BITS = 40


class ShardHits(NamedTuple):
    """One shard's hits of a piece."""

    hits: Hits
    names: dict[int, str]


def names_of(ids: Array, table: dict[int, str]) -> dict[int, str]:
    return {key: table[key] for key in distinct_ids(ids)}


def shard_of(hits: Hits, shards: int) -> Array:
    """By the key's high bits; the sessionizer's table goes by its low ones."""
    shard: Array = (hits.visitor >> _LOW_BITS) % shards
    return shard


def dealt_to_shards(batches: list[Batch], shards: int, settings: Settings) -> list[ShardHits]:
    hits = Hits.joined([batch.hits for batch in batches])
    if settings.visitor_field:  # a visitor's address and their name would go to different shards
        hits = hits.take(hits.time.argsort(kind="stable"))
        introduce(hits, int(seconds(settings.timeout)))
    tables = {id(batch.names): batch.names for batch in batches}
    table = {key: name for names in tables.values() for key, name in names.items()}
    owners = shard_of(hits, shards)
    parts = [hits.where(owners == shard) for shard in range(shards)]
    return [ShardHits(part, names_of(part.name_ids(), table)) for part in parts]
