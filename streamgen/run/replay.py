"""`replay`: learns from finished logs, or from tables."""

from streamgen.queries.answers import Answers
from streamgen.run.inputs import Inputs
from streamgen.run.run import Run
from streamgen.sessions.stream import load_kernels
from streamgen.site.policy import Occasion
from streamgen.sources.progress import Progress


def replay(run: Run, inputs: Inputs, progress: Progress | None = None) -> Answers:
    engine = run.engine
    if inputs.head_start:
        source, engine.secret = inputs.head_start
    else:
        source = inputs.source(run.settings, engine.secret, run.marks if run.folder else None)
    if inputs.forks:
        load_kernels(run.settings)
    for number, (batch, clock) in enumerate(source.batches(progress)):
        if not number:
            engine.stream.clock.resume(source.left_at)
        closed = engine.feed(batch, clock)
        engine.learn()
        run.record(closed)
    return finish(run, source.read, source.warnings())


def finish(run: Run, lines_read: int, warnings: list[str]) -> Answers:
    clock = run.engine.stream.clock
    closed = run.engine.sweep(max(clock.latest, clock.reached))
    run.publish(Occasion.NEW_LINES if lines_read else Occasion.PASSING)
    run.record([closed])
    run.save()
    if run.engine.tally.read and not lines_read:
        warnings = [*warnings, "Nothing here is new to the state."]
    return run.answers({"warnings": warnings})
