"""A saved state, opened for reading. Each part is restored, and its modules loaded, only when it is asked for."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamgen.errors import StreamgenError, UsageError
from streamgen.pages.sites import HOME_SITE, site_id
from streamgen.settings import Settings
from streamgen.state import checkpoint
from streamgen.state.checkpoint import Checkpoint, part_name

if TYPE_CHECKING:
    from streamgen.core.engine import Engine
    from streamgen.queries.questions import Questions
    from streamgen.site.site import Site

# Of the answers that a checkpoint holds ready. They follow from the rest, so their shape can change freely: raise
# this, and those of older checkpoints are worked out again.
CACHE = 2


def _loss_of(files: list[str], folder: Path) -> str:
    return (
        f"The state is incomplete: {folder / checkpoint.STORE} lacks all or part of {len(files):,} of its files, such "
        f"as {files[0]}. New answers leave out their sessions. Restore them from a backup."
    )


class SavedState:
    def __init__(self, folder: Path, saved: Checkpoint) -> None:
        self._folder, self.warnings = folder, [saved.warning] if saved.warning else []
        self.is_previous = bool(saved.warning)
        self._losses = [_loss_of(lost, folder)] if (lost := saved.lost_files(folder)) else []
        self.warnings += self._losses
        if saved.format == 1:
            from streamgen.state.migration import migrated

            saved = Checkpoint(checkpoint.encode(migrated(saved)))
        self.part = saved.part
        self.has_cache = "cache" in saved and saved.part("cache", int) == CACHE

    @classmethod
    def load(cls, folder: Path) -> "SavedState | None":
        try:
            saved = checkpoint.load(folder)
        except OSError as error:
            raise StreamgenError(f"Cannot read the state in {folder}: {error.strerror}.") from None
        return cls(folder, saved) if saved else None

    @classmethod
    def at(cls, folder: Path) -> "SavedState":
        if not (saved := cls.load(folder)):
            raise StreamgenError(f"There is no state in {folder}. Make one: streamgen replay LOG --state {folder}")
        return saved

    @cached_property
    def settings(self) -> Settings:
        from streamgen.state import schema

        saved: schema.Settings = self.part("settings", schema.Settings)
        chosen = dict(saved.chosen)
        hierarchy, settings = chosen.pop("hierarchy", ""), Settings()  # its file need not be there any more
        for key, value in chosen.items():
            try:
                settings = settings.changed({key: value})
            except UsageError as error:
                self.warnings.append(f"A setting that this state remembers is no longer used. {error}")
        keys = (*settings.chosen, "hierarchy") if hierarchy else settings.chosen
        return msgspec.structs.replace(
            settings, hierarchy=hierarchy, categories=tuple(saved.categories), home=saved.home, chosen=keys
        )

    def _site(self, key: str, names: dict[int, str]) -> "Site":
        from streamgen.state import schema
        from streamgen.state.block_files import BlockFiles
        from streamgen.state.sites import restored_site

        files = BlockFiles(self._folder, self._carried)
        return restored_site(self.part(part_name("site", key), schema.Site), files.block, names)

    @cached_property
    def _carried(self) -> dict[str, bytes]:
        return dict(self.part("carried", dict[str, bytes]))

    @cached_property
    def _keys(self) -> list[str]:
        return list(self.part("sites", list[str]))

    def engine(self) -> "Engine":
        from streamgen.state import schema
        from streamgen.state.reading import restored_engine
        from streamgen.state.sites import restored_crawls

        crawls: schema.Crawls = self.part("crawls", schema.Crawls)
        sites = {key: self._site(key, crawls.names) for key in self._keys}
        reading = self.part("reading", schema.Reading)
        return restored_engine(reading, self.settings, sites, restored_crawls(crawls), crawls.names)

    def cached(self, name: str, site: str = "") -> Any:
        """A part that `Answers` asks for."""
        if name == "settings":
            return self.settings
        if name == "status":
            status = self.part(name, Any)
            return status | {"warnings": [*status["warnings"], *self.warnings]}
        key = site if site in self._keys else HOME_SITE
        if name == "summary":
            summary = self.part(part_name(name, key), Any)
            return summary | {"losses": [*summary["losses"], *self._losses]}
        if name == "predictor":
            from streamgen.profiles.predictor import Predictor

            return self.part(part_name(name, key), Predictor | None)
        return self._questions(key) if name == "questions" else self.part(part_name(name, key), Any)

    def _questions(self, key: str) -> "Questions":
        from streamgen.queries.questions import Questions
        from streamgen.queries.robots import SiteCrawls
        from streamgen.records.crowds import Crowds
        from streamgen.records.names import FrozenNames
        from streamgen.site.hosting import local_names
        from streamgen.state import schema
        from streamgen.state.converting import restored_table
        from streamgen.state.sites import restored_crawls, unpacked
        from streamgen.store.block_schema import PackedSessions

        names: dict[int, str] = {}
        site = self._site(key, names)
        unsettled = unpacked(self.part(part_name("unsettled", key), PackedSessions), names)
        crowds = restored_table(self.part(part_name("crowds", key), schema.Crowds), Crowds)

        def crawls() -> SiteCrawls:
            saved: schema.Crawls = self.part("crawls", schema.Crawls)
            return SiteCrawls(
                restored_crawls(saved), site_id(key), local_names(FrozenNames(saved.names, {}), site.host)
            )

        now = self.part("now", int)
        return Questions(site.snapshot(unsettled, crowds, now, FrozenNames(names, {}), self.settings), crawls)
