"""The options that say where a table's labels are."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from sepset.cli.options import Column, Names
from sepset.errors import InputError, listed
from sepset.files.reading import Reading, file_and_sheet

if TYPE_CHECKING:
    from sepset.jobs.vote_files import VoteFile


@Parameter(name="*", group=Group("Labels", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Labelling:
    """Where the labels are.

    Parameters
    ----------
    label
        The name or number of the column to predict. With a file of votes, the column with each vote's label.
    votes
        A file of workers' votes, with a row per vote or a column per rater. Or the table's columns of vote counts or
        probabilities, one for each label, as in 'votes_*'.
    item
        The column that names the item, in the votes and in the table. If the names differ, give both: song,id.
    worker
        For a row per vote, the column that says who voted.
    raters
        Columns with one rater's labels each, as in 'rater_*': of the file of votes, or else of the table.
    truth
        A column with true labels for some rows, picked at random, by which to check the other labels.
    """

    label: Column = None
    votes: Annotated[tuple[str, ...], Parameter(show_default=False, metavar="FILE|COLUMNS")] = ()
    item: Annotated[tuple[str, ...], Parameter(show_default=False, metavar="COLUMN")] = ()
    worker: Column = None
    raters: Names = ()
    truth: Column = None

    @property
    def files(self) -> list[str]:
        """The file of votes, if there is one."""
        is_file = len(self.votes) == 1 and Path(file_and_sheet(self.votes[0])[0]).is_file()
        return list(self.votes) if is_file or self.item or self.worker or self.raters else []

    def workers(self, reading: Reading) -> VoteFile | None:
        """None unless the labels are to come from workers' votes."""
        if not (self.files or self.raters or self.item or self.worker):
            return None
        from sepset.files.table_file import TableFile
        from sepset.jobs.vote_files import VoteFile

        if len(self.files) > 1:
            raise InputError(f"--votes takes one file, and was given {listed(self.files)}.")
        if not self.files and (not self.raters or self.label or self.worker):
            raise InputError(
                "For a row per vote, pass --votes FILE with --item, --worker and --label. "
                "For a column per rater in the table, pass --raters without --worker or --label."
            )
        source = TableFile(self.files[0], reading) if self.files else None
        if source is not None and not self.item:
            raise InputError(
                f"{source.title} needs --item, and for a row per vote --worker and --label too. "
                f"Its header has {listed(source.names, 12)}."
            )
        return VoteFile(source, self.item, self.worker, self.label, self.raters, self.truth)

    def to_learn(self, reading: Reading) -> tuple[str | None, VoteFile | tuple[str, ...]]:
        """The `label` and `votes` of a fit or an update."""
        if (workers := self.workers(reading)) is not None:
            return None, workers
        if self.truth is not None:
            raise InputError(
                "Here --truth is for workers' votes. To check other labels against it, use `sepset evaluate`."
            )
        return self.label, self.votes
