"""The column `after`: the jobs that must finish before a job may start."""

import polars as pl

from gpuyard.scenarios.reading.tables import InputTable


def links(jobs: pl.DataFrame) -> pl.DataFrame:
    """A row for each dependency: the row of the `job`, and the row that it comes `after`, which
    is null where the table lacks that job."""
    rows = jobs.select("id", "after").with_row_index("job")
    ids = pl.col("after").str.split("|").list.unique(maintain_order=True)
    named = rows.drop_nulls("after").select("job", id=ids).explode("id")
    return named.join(rows.select("id", after="job"), "id", "left", maintain_order="left")


def refuse_bad_links(table: InputTable, jobs: pl.DataFrame) -> None:
    """A job depends only on jobs submitted before it, so there can be no cycle."""
    found = links(jobs)
    order = jobs["submit"].rank("ordinal")
    for wrong, cause in (
        (found["after"].is_null(), "no job has the id {!r}"),
        (order[found["after"]] >= order[found["job"]], "{!r} is not submitted before this job"),
    ):
        for row, name in found.filter(wrong).select("job", "id").head(1).rows():
            said = cause.format(name[:60])
            here = pl.int_range(len(jobs), eager=True) == row
            table.refuse(here, "after", lambda _, said=said: said)  # type: ignore[misc]
