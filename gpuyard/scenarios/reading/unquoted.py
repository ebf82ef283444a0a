"""Slurm's `--parsable` tables. They quote nothing, though a cell may have bars and line breaks."""

import re
from collections.abc import Collection

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.reading.tables import column_key

FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "workdir"),
    *("submitline", "extra", "wckey", "container", "stdin", "stdout", "stderr"),
}
_JOB_ID = re.compile(r"\s*[0-9]+(?:[_+.]\S*)?\s*")


def unquoted_cells(
    source: str, lines: pl.Series, header: list[str], first: int, expected: Collection[str]
) -> pl.DataFrame:
    """Cells before the free text are counted from the left, and those after it from the right.
    `first` is the number of the first line. Only columns with `expected` keys are filled."""
    names = list(map(column_key, header))
    free = [at for at, name in enumerate(names) if name in FREE_TEXT]
    lines = _mended(source, lines, names, first)
    extra = lines.str.count_matches("|", literal=True).cast(pl.Int64) - (len(names) - 1)
    between = [n for n in names[free[0] : free[-1]] if n in expected and n not in FREE_TEXT]
    if between and (extra > 0).any():
        raise InputError(
            f"{source}, line {(extra > 0).arg_true()[0] + first}: a '|' in {header[free[0]]} or "
            f"{header[free[-1]]} leaves {between[0]} in doubt; put those two columns last"
        )
    cells = lines.str.split("|")
    shifted = extra.clip(lower_bound=0)
    return pl.DataFrame(
        {
            str(at): cells.list.get(at + shifted * (at > free[0]), null_on_oob=True)
            if name in expected
            else pl.repeat(None, len(lines), dtype=pl.String, eager=True)
            for at, name in enumerate(names)
        }
    )


def _mended(source: str, lines: pl.Series, names: list[str], first: int) -> pl.Series:
    """Each row on its first line. The lines that it ran on to are left empty."""
    needed = len(names) - 1
    bars = lines.str.count_matches("|", literal=True)
    # A line of bars alone is an empty row, unless it ends a row that is still short.
    filled = lines.str.strip_chars("| \t") != ""
    if not (short := (bars < needed) & filled).any():
        return lines
    texts = lines.to_list()
    breaks = {at for at, name in enumerate(names) if name in FREE_TEXT}
    ends_in_text = needed - (not names[-1]) in breaks  # --parsable ends a row with a bar
    ids = [at for at, name in enumerate(names[: min(breaks)]) if name in ("jobid", "jobidraw")]

    def starts_a_row(text: str) -> bool:
        cells = text.split("|")
        if not ids:
            return len(cells) > min(breaks) > 0
        return len(cells) > ids[0] + 1 and bool(_JOB_ID.fullmatch(cells[ids[0]]))

    row, reached = None, -1  # the last row's first line, and the last line that is dealt with
    for at in short.arg_true():
        if at <= reached:
            continue
        row = next((i for i in range(at - 1, reached, -1) if texts[i]), row)
        if row is not None and ends_in_text and not starts_a_row(texts[at]):
            # More of the last cell. Only its start is ever read, so that much is kept.
            texts[row] = texts[row] + " " + texts[at] if len(texts[row]) < 10_000 else texts[row]
            texts[at], reached = "", at
            continue
        row, reached, parts, count = at, at, [texts[at]], texts[at].count("|")
        while count < needed:
            reached += 1
            more = texts[reached] if reached < len(texts) else None
            is_a_row = more is None or (more.count("|") >= needed and starts_a_row(more))
            if is_a_row or count < min(breaks):
                cause = f"fewer cells than the {len(names)} columns"
                raise InputError(f"{source}, line {at + first}: {cause}")
            parts.append(texts[reached])
            texts[reached], count = "", count + parts[-1].count("|")
        texts[row] = " ".join(parts)
    return pl.Series(texts)
