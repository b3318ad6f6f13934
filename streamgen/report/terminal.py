"""Lines and tables for the terminal. Log text is never read as markup."""

from collections.abc import Iterable, Sequence

from streamgen.text import printable

_PIPED_WIDTH = 160
_LONGEST_URL, _END_KEPT = 80, 20  # characters


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def short(url: str) -> str:
    """For a cell beside others. Its middle says least."""
    return url if len(url) <= _LONGEST_URL else f"{url[: _LONGEST_URL - _END_KEPT - 1]}…{url[-_END_KEPT:]}"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, spaced: bool = False, wide: bool = False) -> None:
    """A header that starts with > is a column of figures. A `wide` table is never squeezed."""
    from rich import box  # most queries print no table, and should not wait for it
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(header[1:], justify="right", no_wrap=True) if header[0] == ">" else Column(header, overflow="fold")
        for header in headers
    )
    grid = Table(
        *columns,
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
        leading=int(spaced),
    )
    for row in rows:
        grid.add_row(*(Text("\n".join(map(printable, cell.split("\n")))) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    if wide or not console.is_terminal:
        console.width = _PIPED_WIDTH
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
