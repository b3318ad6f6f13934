"""Answers from a checkpoint. Heavy modules load only for the questions that need them."""

from functools import cache
from pathlib import Path
from typing import Any

from streamgen.errors import StreamgenError
from streamgen.queries.answers import Answers
from streamgen.state import checkpoint


def saved_checkpoint(folder: Path) -> checkpoint.Checkpoint:
    try:
        saved = checkpoint.load(folder)
    except OSError as error:
        raise StreamgenError(f"Cannot read the state in {folder}: {error.strerror}.") from None
    if not saved:
        raise StreamgenError(f"There is no state in {folder}. Make one: streamgen replay LOG --state {folder}")
    return saved


def saved_answers(folder: Path) -> Answers:
    saved = saved_checkpoint(folder)

    @cache
    def part(name: str) -> Any:
        if name == "guide":
            from streamgen.profiles.guide import Guide

            return saved.part(name, Guide | None)
        if name == "engine":
            from streamgen.core.engine import Engine

            return saved.part(name, Engine)
        value = saved.part(name, Any)
        if name == "status" and saved.warning:
            value["warnings"].append(saved.warning)
        return value

    return Answers(part, lambda client, agent: part("engine").live_pages(client, agent))
