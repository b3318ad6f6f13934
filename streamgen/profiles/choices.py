"""What a site's owner has said about its profiles. It outlasts every fit, since a profile keeps its id."""

import msgspec


class Choices(msgspec.Struct, frozen=True):
    names: dict[str, str] = msgspec.field(default_factory=dict)
    ignored: frozenset[str] = frozenset()  # they are no audience
    merged: dict[str, str] = msgspec.field(default_factory=dict)  # each into one that is not merged itself

    @property
    def hidden(self) -> set[str]:
        """The profiles that no answer shows, until that is undone."""
        return {*self.ignored, *self.merged}

    @property
    def profiles(self) -> frozenset[str]:
        """All that a choice mentions."""
        return frozenset([*self.names, *self.ignored, *self.merged, *self.merged.values()])

    def naming(self, profile: str, name: str) -> "Choices":
        names = {key: text for key, text in (self.names | {profile: name}).items() if text}
        return msgspec.structs.replace(self, names=names)

    def ignoring(self, profiles: list[str], *, undo: bool) -> "Choices":
        ignored = self.ignored.difference(profiles) if undo else self.ignored.union(profiles)
        return msgspec.structs.replace(self, ignored=ignored)

    def merging(self, profiles: list[str], *, undo: bool) -> "Choices":
        """The others join the first. Undoing it parts each profile from those that it was merged with."""
        if undo:
            merged = {key: into for key, into in self.merged.items() if key not in profiles and into not in profiles}
        else:
            into, *others = dict.fromkeys(self.merged.get(key, key) for key in profiles)
            merged = {key: into if old in others else old for key, old in self.merged.items()}
            merged |= dict.fromkeys(others, into)
        return msgspec.structs.replace(self, merged=merged)
