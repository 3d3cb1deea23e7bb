"""From `ConformalClassifier`'s parameters and the design rows to a blueprint. Every choice of mode is made here."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sepset import parameters
from sepset.encoding.bins import quantile_edges, spreading_edges, usual_range
from sepset.encoding.column_types import DATE
from sepset.encoding.deciding import Hints
from sepset.encoding.encoder import Encoder, Source
from sepset.encoding.exclusions import LESS_INFORMATIVE, OUTSIDE_STRUCTURE, SEQUENTIAL_ID
from sepset.encoding.frames import Name
from sepset.encoding.labels import Classes
from sepset.encoding.schema import Schema
from sepset.encoding.spellings import warn_of_case_variants
from sepset.errors import InputError, TableWarning, listed, quoted, warn
from sepset.estimators.structures import LABEL, WAY_OUT, beyond_exchangeability, check_bins, check_nested, trees_of
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.identifiers import about_running_numbers
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Basis, Common, Plan
from sepset.limits import MAX_ROWS
from sepset.models.hard_model import HardModel
from sepset.models.junction_tree import Cluster, JunctionTree
from sepset.models.scorer import Scorer
from sepset.models.soft_model import EVERY_BIN, Feature, SoftModel, Table, tree_factors
from sepset.models.structure import Structure

if TYPE_CHECKING:
    from sepset.models.learned.sources import Describer

LEARNING_SHARES, MOST_FOR_LEARNING = (0.7, 0.86), 100_000
# Naive Bayes, which counts every row, does better with fewer design rows than this share, within these bounds.
LEAST_LEARNING_SHARE, FEWEST_FOR_LEARNING, ENOUGH_FOR_LEARNING = 1 / 3, 20, 100
DESIGN_CELLS = 20_000_000
BINNING_SHARE, MOST_FOR_BINNING, FEWEST_FOR_BINNING = 0.2, 2_000, 4
COUNTED_SUBJECTS = 0.5  # the share of them, in a model of tables alone
GAPS = ("blank", "worst_case")


@dataclass(frozen=True)
class TablePlan(Plan):
    """The parameters, checked against the columns of X."""

    soft: JunctionTree | None  # None where it is learned
    hard: JunctionTree | None  # None for exchangeability
    numeric: list[Name] | None  # None where the values decide
    prior: float
    leave_one_out: bool

    @classmethod
    def of(cls, given: dict[str, Any], inputs: list[Name], nested_only: bool = True) -> Self:
        common, schema = Common.of(given), _schema(given, inputs)
        columns, numeric = schema.features, given["numeric"]
        numeric = (
            None
            if isinstance(numeric, str) and numeric == "auto"
            else parameters.column_names("numeric", numeric, columns)
        )
        group = parameters.column_name("per_group", given["per_group"], columns)
        if group is not None and group in schema.privileged:
            raise InputError(f"per_group needs {quoted(group)} in new rows, so it cannot be privileged.")
        soft, hard = trees_of(given, columns, common.measure)
        if hard is not None:
            assert soft is not None
            check_bins(hard, numeric or [], group)
            if nested_only:
                check_nested(soft, hard, common.measure)
        hard = beyond_exchangeability(hard)
        if hard is not None and common.measure.movement is None:
            raise InputError(f'measure="{common.measure.name}" ranks on frozen scores, with no hard model. {WAY_OUT}')
        if hard is not None and schema.subject is not None:
            raise InputError(f"A hard model takes rows to be independent, and those of a `subject` are not. {WAY_OUT}")
        prior = parameters.non_negative("prior", given["prior"])
        leave_one_out = parameters.flag("leave_one_out", given["leave_one_out"])
        blanks = parameters.one_of("gaps", given["gaps"], GAPS) == "blank" and hard is None
        return cls(common, replace(schema, group=group), blanks, soft, hard, numeric, prior, leave_one_out)

    @property
    def needs_design(self) -> bool:
        return self.soft is None or bool(self.numeric)

    @property
    def hints(self) -> Hints:
        return parameters.reading_hints(self.common.given, self.numeric or ())

    @property
    def has_hard_model(self) -> bool:
        return self.hard is not None

    @property
    def learns(self) -> bool:
        return self.soft is None

    @property
    def needs_imputer(self) -> bool:
        return self.blanks

    @property
    def named_columns(self) -> set[Name]:
        models = (self.common.given[option] for option in ("soft_model", "hard_model"))
        in_structures = [name for model in models if isinstance(model, Structure) for name in model.columns]
        return {*super().named_columns, *(self.numeric or ()), *in_structures}

    def design_share(self, n_examples: int, fewest_ranked: int) -> float:
        if self.soft is not None:
            return BINNING_SHARE if self.schema.subject is None else COUNTED_SUBJECTS
        # A threshold is steady once a few dozen ranked rows lie below it. Classes and groups each need their own.
        has_strata = self.common.per_class or self.schema.group is not None
        expected_errors = 0 if has_strata else n_examples / (fewest_ranked + 1)
        return float(np.interp(math.log1p(expected_errors), np.log([20, 250]), LEARNING_SHARES))

    @property
    def most_design_rows(self) -> int:
        for_learning = max(min(MOST_FOR_LEARNING, DESIGN_CELLS // len(self.schema.columns)), 2_000)
        return for_learning if self.soft is None else MOST_FOR_BINNING

    def refit_at(self, n_examples: int) -> int:
        """Where a refit would have at least twice the design rows, and enough to learn from."""
        is_worth_it = self.soft is None and 2 * n_examples <= MOST_FOR_LEARNING
        return 3 * max(n_examples, 2 * FEWEST_FOR_LEARNING) if is_worth_it else 0

    def given_running_numbers(self, names: list[Name]) -> TablePlan:
        what = about_running_numbers(names)
        warn(f"Left out as {what} To use it all the same, name it in `numeric`.", TableWarning)
        schema = replace(self.schema, left_out=dict.fromkeys(names, SEQUENTIAL_ID))
        soft, hard = trees_of(self.common.given, schema.features, self.common.measure)
        return replace(self, schema=schema, soft=soft, hard=beyond_exchangeability(hard))

    def blueprint(self, classes: Classes, basis: Basis) -> Blueprint:
        design, hard_model, features = basis.design, None, self.schema.features
        worth_learning = np.clip(LEAST_LEARNING_SHARE * basis.n_examples, FEWEST_FOR_LEARNING, ENOUGH_FOR_LEARNING)
        if self.soft is None and (design is None or len(design.labels) < worth_learning):
            return self._naive_bayes().blueprint(classes, basis)
        if self.soft is None:
            from sepset.models.learned.design import Design
            from sepset.models.learned.recipe import learn

            assert design is not None
            rows = Design.of(self._describer(design, len(classes), basis), features, self.schema.privileged)
            encoder, model = learn(rows, self.common.seed, self.common.threads, imputes=self.needs_imputer)
            reasons, otherwise = rows.left_out, LESS_INFORMATIVE
        else:
            encoder, reasons, otherwise = self._fixed_encoder(design, basis.n_examples), {}, OUTSIDE_STRUCTURE
        encoder, _ = self.with_group(encoder)
        if self.soft is not None:
            model, hard_model = self._fixed_models(self.soft, encoder, len(classes))
        blueprint = self.assemble(classes, basis, encoder, model)
        rules = replace(
            blueprint.rules,
            leave_one_out=self.leave_one_out,
            hard_model=hard_model,
            ranked_cap=blueprint.rules.ranked_cap if hard_model is None else MAX_ROWS,
        )
        used, reasons = {*encoder.names, self.schema.subject}, {**reasons, **self.schema.left_out}
        left_out = {name: reasons.get(name, otherwise) for name in self.schema.columns if name not in used}
        return replace(blueprint, schema=replace(self.schema, left_out=left_out), rules=rules)

    def _describer(self, design: DesignRows, n_classes: int, basis: Basis) -> Describer:
        from sepset.models.learned.sources import Describer

        teachers = np.random.default_rng(self.common.seed).permutation(len(design.labels))
        if basis.is_newcomer is not None:  # those rows will be ranked, so no score may have learned from their labels
            teachers = teachers[~basis.is_newcomer[teachers]]
        privileged = set(self.schema.privileged)
        coarse = privileged if self.blanks else set(self.schema.features)
        subject, threads = self.schema.likely_subject, self.common.threads
        return Describer(*design, n_classes, self.numeric, privileged, coarse, subject, teachers, threads)

    def scorer_without(self, subject: Name, blueprint: Blueprint, design: DesignRows) -> Scorer:
        from sepset.models.learned.design import Design
        from sepset.models.learned.recipe import learn_terms

        hidden = blueprint.is_likely_subject | blueprint.privileged
        rows = Design.encoded_by(blueprint.encoder, design.frame, design.labels, len(blueprint.classes), hidden)
        return learn_terms(rows, self.common.seed, self.common.threads)

    def _naive_bayes(self) -> TablePlan:
        """What stands in for the learned model where there are too few design rows, since it needs none."""
        features, types = self.schema.features, self.schema.types
        numeric = [name for name in features if types[name].is_quantity] if self.numeric is None else self.numeric
        return replace(self, soft=JunctionTree.naive_bayes(features, LABEL), numeric=numeric)

    def review(self, model: FittedModel) -> None:
        names = model.blueprint.encoder.names
        for source, values in model.vocabulary.values.items():
            if model.vocabulary.is_complete(source):
                warn_of_case_variants(names[source], values.values())
        if self.soft is None or self.numeric is not None:
            return
        used = set(self._used_columns())
        fractional = [
            names[source]
            for source, values in model.vocabulary.values.items()
            if names[source] in used and any(isinstance(value, float) and value % 1 > 0 for value in values.values())
        ]
        if fractional:
            warn(
                f"This soft model takes every column as categories, though {listed(fractional)} hold fractions. "
                "Name them in `numeric` to bin them, or pass numeric=[] to keep them as they are."
            )

    def _used_columns(self) -> list[Name]:
        used = {
            name for tree in (self.soft, self.hard) if tree for cluster, _ in tree.around_label() for name in cluster
        }
        return [name for name in self.schema.columns if name in used]

    def _fixed_encoder(self, design: DesignRows | None, n_rows: int) -> Encoder:
        n_bins, numeric = int(np.clip(round(n_rows ** (1 / 3)), 2, 32)), set(self.numeric or ())

        def source(name: Name) -> Source:
            if name not in numeric:
                return Source(name)
            numbers = np.zeros(0) if design is None else design.frame.column(name).quantities()
            if len(numbers) < FEWEST_FOR_BINNING:
                return Source(name, spreading_edges(numbers))
            edges, is_date = quantile_edges(numbers, n_bins), self.schema.types[name].kind == DATE
            # A hard model's kernels take whole codes for categories, so there a code must be nothing but its bin.
            return Source(name, edges, usual_range=None if self.hard else usual_range(numbers, edges, is_date))

        return Encoder(list(map(source, self._used_columns())))

    def _fixed_models(self, soft: JunctionTree, encoder: Encoder, n_classes: int) -> tuple[SoftModel, HardModel | None]:
        def feature(source: int) -> Feature:
            return Feature(source) if encoder.sources[source].usual_range is None else Feature(source, coarse=0)

        def tables(tree: JunctionTree, also: Cluster = ()) -> list[tuple[Table, Table]]:
            def table(names: Cluster) -> Table:
                return tuple(sorted({feature(encoder.source_of[name]) for name in (*names, *also)}))

            return [(table(cluster), table(separator)) for cluster, separator in tree.around_label()]

        factors = tree_factors(tables(soft), self.prior)
        if self.hard is None:
            return SoftModel.of(factors, n_classes, coarse=EVERY_BIN[None]), None
        # The group joins every cluster. That is a weaker model, in which one can condition on it.
        hard = tables(self.hard, () if self.schema.group is None else (self.schema.group,))
        number = {table: i for i, table in enumerate(dict.fromkeys(table for pair in hard for table in pair))}
        model = SoftModel.of(factors, n_classes, first_tables=list(number))
        clusters, separators = (
            np.array([number[table] for table in side], np.int32) for side in zip(*hard, strict=True)
        )
        return model, HardModel.of(clusters, separators, model.layout)


def _schema(given: dict[str, Any], inputs: list[Name]) -> Schema:
    pair = given["alternatives"]
    if pair is not None:
        names = parameters.column_names("alternatives", pair, inputs)
        if len(names) != 2:
            raise InputError(f"alternatives must name an id column and a probability column, and is {quoted(pair)}.")
        pair = names[0], names[1]
    columns = Schema(inputs, [], pair).columns
    if not columns:
        raise InputError("X has no columns but those of `alternatives`.")
    subject = parameters.column_name("subject", given["subject"], columns)
    if columns == [subject]:
        raise InputError(f"X has no columns but {quoted(subject)}, which `subject` names.")
    features = [name for name in columns if name != subject]
    return Schema(inputs, parameters.column_names("privileged", given["privileged"], features), pair, subject=subject)
