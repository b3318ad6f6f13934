"""The Python API: learn from logs or tables, read the profiles, label sessions."""

import html
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from streamgen.asking import Queries, StrPath, parameters_of
from streamgen.core.engine import Engine
from streamgen.errors import StreamgenError
from streamgen.paths import output_path
from streamgen.queries.answers import Answers
from streamgen.queries.requests import Json
from streamgen.report.files import RESULT_TYPES, write_result
from streamgen.report.page import page
from streamgen.report.targets import check_target
from streamgen.run import assign as assigning
from streamgen.run import replay as replaying
from streamgen.run.inputs import Given, Inputs, paths_in
from streamgen.run.run import Run
from streamgen.settings import Settings
from streamgen.sources.outputs import refuse_to_overwrite
from streamgen.sources.progress import Progress
from streamgen.state.folder import state_folder

Encoded = TypeVar("Encoded")

_FRAME = 'title="streamgen report" sandbox="allow-scripts" style="width: 100%; height: 720px; border: 0"'


class Result(Queries):
    """What a replay learned. It answers the same questions as a `Client`."""

    def __init__(self, answers: Answers, engine: Engine, inputs: Inputs, site: str = "") -> None:
        self._answers, self._site = answers, site and answers.site(site)
        self._engine, self._inputs = engine, inputs

    def ask(self, name: str, body: Json | None = None, **parameters: object) -> Json:
        if body is not None:
            return self._answers.post(name, {"site": self._site} | body)
        return self._answers.get(name, {"site": [self._site]} | parameters_of(parameters))

    def summary(self) -> Json:
        """What `streamgen replay --json` prints."""
        return self._answers.result(self._site)

    def write(self, path: StrPath) -> None:
        """Writes a `.html`, `.json` or `.csv` file."""
        target = output_path(path)
        check_target(target, RESULT_TYPES)
        write_result(self.ask("report", explore=target.lower().endswith(".html")), target)

    def sessions(self) -> Any:
        """Every session in what was replayed, with its `visitor` and its `profile`, as a pyarrow Table.

        Nothing that was learned names a visitor, so this reads the input again.
        """
        from streamgen.tables.answers import sessions_table  # loads pyarrow

        if not self._inputs.can_be_read_again:
            raise StreamgenError("sessions() reads the input again, which a stream does not allow. Replay a file.")
        settings, part = self._engine.settings, self._answers.part
        assigner = assigning.Assigner.of_engine(self._engine.copy(), settings, part, with_client=True, site=self._site)
        return sessions_table(assigning.assign(self._inputs, assigner), self._inputs.visitor_type(settings))

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Result cannot be pickled. Pass its summary() on, or replay into a state.")

    def _repr_html_(self) -> str:
        """The report, in a frame that cannot reach the notebook around it."""
        report = html.escape(page(self.ask("report", explore=True)))
        return f'<iframe {_FRAME} srcdoc="{report}"></iframe>'

    def __repr__(self) -> str:
        summary = self.summary()
        sessions = (summary["span"] or {"sessions": 0})["sessions"]
        return f"<streamgen.Result: {len(summary['profiles'])} profiles of {sessions:,} sessions on {summary['site']}>"


def _on_cluster(settings: Settings) -> bool:
    if not settings.workers and not settings.scheduler:
        return False
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise StreamgenError(
            "--workers and --scheduler need Dask, from the extra streamgen-logs[cluster]. "
            "In streamgen's source folder, run: pip install '.[cluster]'"
        ) from None
    return True


def replay(
    logs: Given,
    state: StrPath | None = None,
    *,
    site: str = "",
    progress: Progress | None = None,
    **settings: object,
) -> Result:
    """Learns from finished logs, or from tables of clicks: files or DataFrames.

    With `state` it carries on from that folder, and saves to it.
    Any setting can be given by its name, as in `replay("access.log", timeout="45m", goal="/checkout")`.
    Every site is learned. The result is about the busiest, unless `site` names another.
    """
    refuse_to_overwrite(paths_in(logs), settings.get("sessions"), "--sessions")
    with Run(state_folder(state) if state else None, settings) as run:
        inputs = logs if isinstance(logs, Inputs) else Inputs(logs, run.settings)
        if not (inputs.names or inputs.tables or state):
            raise StreamgenError("There is nothing to replay: the list of logs is empty.")
        if _on_cluster(run.settings):
            from streamgen.run.distributed.jobs import replay_on_cluster

            answers = replay_on_cluster(run, inputs.only_logs("A cluster"), progress)
        else:
            answers = replaying.replay(run, inputs, progress)
        inputs.anchor()
        return Result(answers, run.engine, inputs, site)


def assigned_batches(
    logs: Given,
    state: Path,
    settings: dict[str, object],
    encode: Callable[[list[Json]], Encoded],
    *,
    with_client: bool,
    site: str = "",
    progress: Progress | None = None,
) -> Iterator[Encoded]:
    assigner = assigning.Assigner.of(state, settings, with_client=with_client, site=site)
    inputs = Inputs(logs, assigner.settings)
    if _on_cluster(assigner.settings):
        from streamgen.run.distributed.jobs import assign_on_cluster

        return assign_on_cluster(inputs.only_logs("A cluster"), assigner, encode)
    return map(encode, assigning.assign(inputs, assigner, progress))


def assign(
    logs: Given, state: StrPath, *, with_client: bool = False, site: str = "", **settings: object
) -> Iterator[Json]:
    """Each session in the logs or tables, labelled with the state's model. It learns nothing and changes nothing."""
    batches = assigned_batches(logs, state_folder(state), settings, list, with_client=with_client, site=site)
    return chain.from_iterable(batches)
