"""Getting a model for a command: from a model file, or by fitting a table."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sepset.cli.labelling import Labelling
from sepset.cli.options import Fitting, SetOptions
from sepset.errors import InputError, warn
from sepset.files.table_file import TableFile
from sepset.fitted.model import FittedModel
from sepset.jobs.on_files import FileRows, fit_table, label_of, read_table, read_voted_table
from sepset.parameters import error_rates, least_error_rate, thread_count
from sepset.runtime.saving import lock_for_update
from sepset.storage.model_file import is_model_file, read_model, write_model
from sepset.streams.model import StreamModel

CONNECTING_SECONDS = 10


def loaded(path: str, jobs: int, sets: SetOptions | None = None, fitting: Fitting | None = None) -> FittedModel:
    model = read_model(path).with_parameters(n_jobs=thread_count(jobs))
    # The pattern that a model was fitted with may be typed again, since it describes the new rows too.
    if fitting not in (None, Fitting(), Fitting(probabilities=(model.parameters.get("probabilities", ""),))):
        raise InputError(f"{path} is a fitted model, so options for fitting do not apply. Give them to `sepset fit`.")
    if sets is not None:
        model = model.overruled(**sets.parameters)
        error_rates(model.parameters["confidence_level"], model.classes)
    return model


@contextmanager
def saving_predictions(path: str, model: FittedModel) -> Iterator[FittedModel]:
    """Yield the model to predict with. A stream's file is locked meanwhile, and then saved with its prediction log."""
    if not isinstance(model, StreamModel) or not is_model_file(path):
        yield model
    elif not all(os.access(target, os.W_OK) for target in (path, Path(path).resolve().parent)):
        warn(f"{path} is read-only, so these sets are not logged. If their labels arrive late, pass `sets` to update.")
        yield model
    else:
        with lock_for_update(path):
            saved = read_model(path)  # an update may have replaced it
            yield saved.with_parameters(**model.parameters)
            write_model(saved, path)


def fitted(
    table: TableFile,
    labelling: Labelling,
    sets: SetOptions,
    jobs: int,
    fitting: Fitting,
    scheduler: str | None,
) -> FittedModel:
    from sepset.estimators.settings import fit_with, with_defaults  # a saved model needs none of it

    label, votes = labelling.to_learn(table.reading)
    if fitting.stream:
        stream = fitting.estimator(table, label, sets, jobs)
        given, fit = stream.get_params(), lambda X, y: stream.fit(X, y).fitted_model()
    else:
        given = with_defaults(fitting.parameters(table, label, sets, jobs))
        fit = partial(fit_with, given)
    least_error_rate(given["confidence_level"])  # before a long file is read
    with _connected(scheduler):
        return fit_table(fit, given, table, label, votes, fitting.ignore, scheduler is not None)


def rows_to_evaluate(
    table: TableFile, labelling: Labelling, model: FittedModel | None, fitting: Fitting, group: str | None, jobs: int
) -> tuple[FileRows, Any]:
    """And their true labels, if --truth names any."""
    carry = [group] if group and model is not None else []
    if (workers := labelling.workers(table.reading)) is not None:
        rows, study = read_voted_table(
            table, workers, fitting.ignore, model, carry, fitting.seed or 0, thread_count(jobs)
        )
        workers.note(study, table)
        return rows, study.poll.true_labels if workers.truth else None
    label, votes = labelling.label, labelling.votes
    truth = [] if labelling.truth is None else [table.column(labelling.truth, "`truth`")]
    if model is None:
        rows = read_table(table, label, votes=votes, ignore=[*fitting.ignore, *truth], carry=truth)
    else:
        rows = read_table(table, label_of(model, label, votes), votes=votes, like=model, carry=[*carry, *truth])
    return rows, truth[0] if truth else None


@contextmanager
def _connected(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    if find_spec("distributed") is None:
        raise InputError('--scheduler needs Dask. Install the extra: pip install ".[dask]" in a clone.')
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECTING_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one, or leave out --scheduler."
        ) from None
    with client:
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {scheduler} has no workers. Start some, and run this again.")
        yield
