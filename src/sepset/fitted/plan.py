"""What an estimator tells the fit routine: its parameters, checked, and how to design a blueprint."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sepset import parameters
from sepset.encoding.deciding import Hints
from sepset.encoding.encoder import Encoder
from sepset.encoding.frames import Name
from sepset.encoding.labels import Classes
from sepset.encoding.schema import Schema
from sepset.encoding.vocabulary import MOST_VALUES
from sepset.errors import InputError
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import Census, DesignRows
from sepset.fitted.model import FittedModel
from sepset.limits import MAX_ROWS
from sepset.models.scorer import Scorer
from sepset.models.soft_model import SoftModel
from sepset.ranking.measure import Measure
from sepset.ranking.measures import MEASURES
from sepset.ranking.rules import MOST_RANKED, Rules, Subjects
from sepset.runtime.arrays import Bools, Ints
from sepset.uncertainty.merging import MERGES, Merge

AUTO_DRAWS = 50
FEWEST_FOR_BLANKING = 299
RANKED_CELLS = 20_000_000  # ranked rows times their width, since their memory grows with it
MOST_WITH_EVERY_SUBJECT = 2_000_000  # rows; past them, only the vocabulary says which subjects are known


@dataclass(frozen=True)
class Common:
    """The parameters that every estimator has."""

    given: Mapping[str, Any]  # all of the estimator's, as it has them
    error: float  # the least, if each class has its own
    measure: Measure
    per_class: bool
    merge: Merge
    seed: int
    threads: int
    keeps_repeats: bool

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Common:
        parameters.flag("randomize", given["randomize"])
        parameters.flag("allow_empty", given["allow_empty"])
        draws = parameters.draw_count(given["draws"])
        merge = Merge(
            draws=draws or AUTO_DRAWS,
            allowance=parameters.allowance(given["allowance"]),
            rule=parameters.one_of("merge", given["merge"], MERGES),
            label_draws=draws or 1,
        )
        return cls(
            given,
            parameters.least_error_rate(given["confidence_level"]),
            MEASURES[parameters.one_of("measure", given["measure"], MEASURES)],
            parameters.flag("per_class", given["per_class"]) or isinstance(given["confidence_level"], Mapping),
            merge,
            parameters.seed_from(given["random_state"]),
            parameters.thread_count(given["n_jobs"]),
            parameters.keeps_repeats(given),
        )

    @property
    def blanking_cap(self) -> int:
        """Enough rows that about ten lie below the threshold."""
        return min(max(FEWEST_FOR_BLANKING, 10 * (parameters.ranked_rows_needed(self.error) + 1) - 1), MOST_RANKED)

    def fewest_ranked(self, census: Census) -> int:
        """With which a set can rule a label out. Merging draws takes more."""
        error, uncertain_cells = self.error, census.has_uncertain_cells
        if uncertain_cells or census.labels.options is not None:
            error = self.merge.given(labels_only=not uncertain_cells).threshold(self.error)
        return parameters.ranked_rows_needed(error if error > parameters.LEAST_ERROR else self.error)


class Basis(NamedTuple):
    """What a blueprint is designed from."""

    design: DesignRows | None  # None where the plan needs none, or there are no rows yet
    positions: Ints  # of the design examples
    sample: DesignRows | None  # at random from all the rows, so that no score may depend on it
    n_examples: int
    ranked_from: float  # for subjects
    is_newcomer: Bools | None = None  # by design row, for a likely subject: those that will stand for new subjects


@dataclass(frozen=True)
class Plan(ABC):
    common: Common
    schema: Schema
    blanks: bool

    @property
    @abstractmethod
    def needs_design(self) -> bool: ...

    @property
    def has_hard_model(self) -> bool:
        return False

    @property
    def hints(self) -> Hints:
        """For deciding the columns' types."""
        return Hints()

    def given_labels(self, census: Census, declared: Any) -> tuple[Plan, Classes]:
        """The plan for a table with those labels, and its classes."""
        return self, Classes.choose(census.labels, declared, census.n_rows)

    @property
    def named_columns(self) -> set[Name]:
        """Those that the user has given a part, which is not second-guessed."""
        return {*self.schema.optional, self.schema.group}

    @property
    def learns(self) -> bool:
        """Whether the design rows' labels shape the scores."""
        return self.needs_design

    @abstractmethod
    def design_share(self, n_examples: int, fewest_ranked: int) -> float:
        """Of the examples, or of the subjects, that are not ranked."""

    @property
    def most_design_rows(self) -> int:
        return MAX_ROWS

    @property
    def min_design_rows(self) -> int:
        """The training rows that are not given up to make the calibration set large enough for the level."""
        return 0

    @property
    def most_ranked(self) -> int:
        return MOST_RANKED

    def given_running_numbers(self, names: list[Name]) -> Plan:
        """The plan for a table with those, and a note about them. They are never among the `named_columns`."""
        return self

    @abstractmethod
    def blueprint(self, classes: Classes, basis: Basis) -> Blueprint: ...

    def scorer_without(self, subject: Name, blueprint: Blueprint, design: DesignRows) -> Scorer:
        """Another for the blueprint's rows, which learns from these design rows and makes no use of that column."""
        raise NotImplementedError("Only a plan with design rows is asked for this.")

    def with_group(self, encoder: Encoder) -> tuple[Encoder, int | None]:
        """One that reads the group's values, if there is a group, and the source that does."""
        return (encoder, None) if self.schema.group is None else encoder.with_categories(self.schema.group)

    def assemble(self, classes: Classes, basis: Basis, encoder: Encoder, model: SoftModel) -> Blueprint:
        """Around a soft model and its encoder, adding the sources that groups and subjects need."""
        common, schema, subjects = self.common, self.schema, None
        encoder, group_source = self.with_group(encoder)
        if schema.subject is not None:
            encoder, source = encoder.with_categories(schema.subject)
            subjects = Subjects(source, basis.ranked_from)
        elif schema.likely_subject is not None and self.blanks:
            encoder, source = encoder.with_categories(schema.likely_subject)
            if MOST_VALUES < basis.n_examples <= MOST_WITH_EVERY_SUBJECT:
                model = model.counting_values_of(source)
        width = max(len(encoder.sources), model.n_tables, len(classes))
        rules = Rules(
            model,
            common.measure,
            common.per_class,
            classes.are_open(common.per_class),
            common.seed,
            group_source=group_source,
            ranked_cap=min(self.most_ranked, max(RANKED_CELLS // width, MOST_RANKED // 10)),
            blanking_cap=common.blanking_cap if self.blanks else 0,
            subjects=subjects,
        )
        return Blueprint(schema, encoder, classes, rules, common.merge, basis.positions)

    def check_can_start_empty(self, knows_classes: bool) -> None:
        if not knows_classes:
            raise InputError("To predict online from no rows, pass `classes`. Or call `fit` on some first rows.")

    def refit_at(self, n_examples: int) -> int:
        """The number of rows at which to advise a refit, or 0 for never."""
        return 0

    def review(self, model: FittedModel) -> None:  # noqa: B027
        """Warn of whatever the first rows show that the parameters did not allow for."""
