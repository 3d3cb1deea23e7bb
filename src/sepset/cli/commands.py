"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from sepset.cli.labelling import Labelling
from sepset.cli.options import Column, Fitting, Input, Names, Output, Rates, ReadingOptions, SetOptions, Switch, rate
from sepset.cli.terminal import say
from sepset.errors import InputError, listed
from sepset.files.reading import Reading, file_and_sheet
from sepset.runtime.saving import check_output

app = App(
    name="sepset",
    help="Sets of labels that hold the true one at the rate you ask for.",
    version=lambda: version("sepset"),
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)
DEFAULT_SETS, DEFAULT_LABELLING, DEFAULT_FITTING, DEFAULT_READING = SetOptions(), Labelling(), Fitting(), Reading()
ALARM = 1

Label = Annotated[Column, Parameter(help="The name or number of the column to predict.")]
Assurance = Annotated[
    float, Parameter(help="The chance, over training tables, that --max-error is kept.", converter=rate)
]
Jobs = Annotated[int, Parameter(help="Threads to use, or -1 for every core.")]
Scheduler = Annotated[
    str | None,
    Parameter(help="A Dask scheduler whose workers, which must see the file, do the counting.", metavar="ADDRESS"),
]
ModelFile = Annotated[str, Parameter(help="A model file.")]
FileToWrite = Annotated[str | None, Parameter(metavar="PATH")]


def _check_output(output: str, *inputs: str) -> None:
    check_output(output, [file_and_sheet(name)[0] for name in inputs])


def _check_plot(plot: str, *inputs: str) -> None:
    _check_output(plot, *inputs)
    if Path(plot).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError("The name of the plot must end with .png, .svg or .pdf.")


@app.command(sort_key=0)
def demo() -> None:
    """Show sets, their coverage and an odd row, on data that needs no download."""
    from sepset.cli.demo import run_demo

    run_demo()


@app.command(sort_key=1)
def predict(
    train_or_model: Input,
    new: Input,
    /,
    *,
    labelling: Labelling = DEFAULT_LABELLING,
    sets: SetOptions = DEFAULT_SETS,
    max_error: Rates = None,
    assurance: Assurance = 0.9,
    output: Output = None,
    carry: Names = (),
    with_probabilities: Switch = False,
    with_intervals: Switch = False,
    typicality: Switch = False,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    fitting: Fitting = DEFAULT_FITTING,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Give each new row a set of labels and, with --max-error, a decision.

    Parameters
    ----------
    train_or_model
        A table with labels, or a model file.
    new
        The rows to predict, or - for standard input.
    max_error
        Decide the sure rows, with at most this share of the decisions wrong: 5%, or by label as in bad=20%,good=2%.
    output
        A .csv, .tsv, .parquet or .xlsx file for the answers.
    carry
        Columns of the new rows, such as IDs, to copy into the answers.
    with_probabilities
        Add each label's probability, as the model estimates it.
    with_intervals
        Add bounds on each label's probability, from how the ranked rows turned out.
    typicality
        Add a column with each row's p-value for being like the training rows.
    """
    from sepset.cli.display import show_answers
    from sepset.cli.models import fitted, loaded, saving_predictions
    from sepset.files.table_file import TableFile
    from sepset.files.writing import check_extension, write_csv, write_table
    from sepset.jobs.on_files import predict_file
    from sepset.storage.model_file import is_model_file

    if output not in (None, "-"):
        _check_output(output, train_or_model, new, *labelling.files)
        check_extension(output)
    if train_or_model == new == "-":
        raise InputError("Only one of the two tables can be standard input.")
    rows = TableFile(new, reading)
    numerals = [name for name in rows.columns(carry, "--carry") if name in rows.numerals]
    if is_model_file(train_or_model):
        model = loaded(train_or_model, jobs, sets, replace(fitting, seed=None))
        if labelling.files or labelling.raters:
            raise InputError(
                f"{train_or_model} is a fitted model, so votes do not apply. Give them to `sepset update`."
            )
    elif labelling == DEFAULT_LABELLING and Path(train_or_model).is_file():
        raise InputError(
            f"{train_or_model} is not a sepset model file. If it is a table, name the column to predict with --label."
        )
    else:
        model = fitted(TableFile(train_or_model, reading), labelling, sets, jobs, fitting, scheduler)
        if left_out := list(model.schema.left_out):
            say("note", f"The model leaves out {listed(left_out)}. `sepset fit` says why.")
    with saving_predictions(train_or_model, model) as model:
        answers = predict_file(
            model,
            rows,
            carry=carry,
            max_error=max_error,
            assurance=assurance,
            with_probabilities=with_probabilities,
            with_intervals=with_intervals,
            typicality=typicality,
            random_state=fitting.seed,
        )
        if output not in (None, "-"):
            write_table(answers, output, numerals={*numerals, *(f"input_{name}" for name in numerals)} - {"prediction"})
            say("done", f"The answers are in {output}.")
        elif output is None and sys.stdout.isatty():
            show_answers(answers)
        else:
            write_csv(answers, sys.stdout.buffer)


@app.command(sort_key=3)
def fit(
    train: Input,
    /,
    *,
    output: Annotated[str, Parameter(name=["--output", "-o"], metavar="PATH")],
    labelling: Labelling = DEFAULT_LABELLING,
    sets: SetOptions = DEFAULT_SETS,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    fitting: Fitting = DEFAULT_FITTING,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Fit a model, and save it.

    Parameters
    ----------
    train
        A table with labels, or - for standard input.
    output
        The model file to write, such as model.sepset.
    """
    from sepset.cli.display import show_columns
    from sepset.cli.models import fitted
    from sepset.files.table_file import TableFile
    from sepset.storage.model_file import is_model_file, write_model

    _check_output(output, train, *labelling.files)
    if Path(output).is_file() and Path(output).stat().st_size and not is_model_file(output):
        raise InputError(f"{output} exists and is not a model file. Name another, or remove it first.")
    model = fitted(TableFile(train, reading), labelling, sets, jobs, fitting, scheduler)
    write_model(model.with_parameters(n_jobs=None), output)
    show_columns(model.columns)
    say(
        "done",
        f"A model of {model.n_rows:,} rows and {len(model.classes):,} classes is in {output}.",
    )


@app.command(sort_key=4)
def update(
    model: ModelFile,
    more: Input,
    /,
    *,
    labelling: Labelling = DEFAULT_LABELLING,
    no_rank: Switch = False,
    repeats: Literal["once", "keep"] | None = None,
    sets: Column = None,
    jobs: Jobs = -1,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Add labelled rows to a model file. A stream also moves its working level, and fits afresh when that is due.

    Parameters
    ----------
    more
        Rows that the model has not had before, or - for standard input.
    no_rank
        For rows that were picked rather than sampled: learn from them, but rank no new row among them.
    repeats
        With keep, add even the rows that the model seems to have had. The model's own choice, unless given.
    sets
        For a stream: the column with the sets that these rows were issued, if another copy of the file predicted them.
    """
    from sepset.files.table_file import TableFile
    from sepset.jobs.on_files import update_file

    table, (label, votes) = TableFile(more, reading), labelling.to_learn(reading)
    before, after = update_file(
        model, table, label, votes=votes, rank=not no_rank, repeats=repeats, sets=sets, n_jobs=jobs
    )
    say("done", f"Added {after - before:,} rows to {model}, which now has {after:,}.")


@app.command(sort_key=2)
def evaluate(
    table_or_model: Input,
    held_out: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    labelling: Labelling = DEFAULT_LABELLING,
    sets: SetOptions = DEFAULT_SETS,
    max_error: Rates = None,
    assurance: Assurance = 0.9,
    group: Column = None,
    in_order: Switch = False,
    delay: int = 0,
    report: FileToWrite = None,
    with_values: Switch = False,
    plot: FileToWrite = None,
    jobs: Jobs = -1,
    fitting: Fitting = DEFAULT_FITTING,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Measure coverage, set sizes and what could be automated, on held-out rows.

    Parameters
    ----------
    table_or_model
        A table with labels, on which to cross-validate, or a model file.
    held_out
        After a model file: labelled rows that it has not had.
    max_error
        A limit on wrong decisions to try, beside the usual ones.
    group
        A column by whose values to break coverage down.
    in_order
        Go through the rows in the order of time, and show coverage over time: fitted once, and as a stream.
    delay
        With --in-order, how many rows late the stream learns each label.
    report
        An HTML file for the findings, with plots and the numbers of the least typical rows.
    with_values
        Include the labels and feature values of those rows in the report.
    plot
        With --in-order, a .png, .svg or .pdf file for the plot of coverage over time.
    """
    from sepset.cli.display import save_plot, show_evaluation, show_timeline
    from sepset.cli.models import loaded, rows_to_evaluate
    from sepset.files.table_file import TableFile
    from sepset.jobs.evaluation import Evaluation, evaluate
    from sepset.storage.model_file import is_model_file

    if report is not None:
        _check_output(report, table_or_model, held_out or table_or_model, *labelling.files)
    if plot is not None:
        _check_plot(plot, table_or_model, held_out or table_or_model)
        if not in_order:
            raise InputError("--plot draws coverage over time, and needs --in-order. --report has the other plots.")
    if held_out is None and is_model_file(table_or_model):
        raise InputError("After a model file, name a table of labelled rows that it has not had.")
    table = TableFile(held_out or table_or_model, reading)
    saved = None if held_out is None else loaded(table_or_model, jobs, sets, fitting)
    model: Any = saved or fitting.estimator(table, None if labelling.files else labelling.label, sets, jobs)
    (X, y, rows), truth = rows_to_evaluate(table, labelling, saved, fitting, group, jobs)
    with table.naming_errors(rows):
        evaluation = evaluate(
            model,
            X,
            y,
            truth=truth,
            group=group and table.column(group, "--group"),
            max_error=max_error,
            assurance=assurance,
            in_order=in_order,
            delay=delay,
            row_names=rows.to_list(),
            with_values=with_values,
        )
    if report is not None:
        evaluation.save_report(
            report, f"Sets for {getattr(y, 'name', None) or 'the votes'} in {Path(table.title).name}"
        )
        say("done", f"The report is in {report}.")
    if plot is not None:
        save_plot(evaluation.plot, plot)
    if isinstance(evaluation, Evaluation):
        show_evaluation(evaluation)
    else:
        show_timeline(evaluation)


@app.command(sort_key=5)
def monitor(
    model: ModelFile,
    stream: Input,
    /,
    *,
    label: Label = None,
    false_alarm_rate: Annotated[float, Parameter(converter=rate)] = 0.01,
    plot: FileToWrite = None,
    reading: ReadingOptions = DEFAULT_READING,
) -> int:
    """Test whether later rows still look like the training rows, and say what moved. Exits with 1 on an alarm.

    Parameters
    ----------
    stream
        Rows that the model has not had, with or without labels, in order. A pipe, or -, is read until an alarm.
    false_alarm_rate
        The chance of an alarm if nothing has changed, however long the stream.
    plot
        A .png, .svg or .pdf file for a plot of the evidence.
    """
    from sepset.cli.display import save_plot, show
    from sepset.cli.models import loaded
    from sepset.jobs.on_files import monitor_file

    if plot is not None:
        _check_plot(plot, model, stream)
    result = monitor_file(loaded(model, jobs=1), stream, label, reading, false_alarm_rate)
    if plot is not None:
        save_plot(result.plot, plot)
    show(*str(result).splitlines())
    return ALARM if result.alarm else 0


@app.command(sort_key=6)
def explain(
    model: ModelFile,
    new: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    row: int | None = None,
    sets: SetOptions = DEFAULT_SETS,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Show which columns matter to a model, or what pushed one row toward each label.

    Parameters
    ----------
    new
        A table that holds the row to explain.
    row
        Its number, counted from 1 below the header. The first, unless given.
    """
    from sepset.cli.display import show
    from sepset.cli.models import loaded
    from sepset.files.table_file import TableFile
    from sepset.jobs.explanation import explain
    from sepset.jobs.on_files import read_table

    fitted, X = loaded(model, 1, sets), None
    if new is not None:
        X, row = read_table(TableFile(new, reading), like=fitted).X, 1 if row is None else row
        if not 1 <= row <= X.height:
            raise InputError(f"--row counts from 1, and {new} has {X.height:,} row(s).")
    elif row is not None:
        raise InputError("--row needs a table after the model file, as in: sepset explain MODEL NEW --row 3")
    show(*explain(fitted, X, (row or 1) - 1).lines())


@app.command(sort_key=7)
def crowd(
    table: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    labelling: Labelling = DEFAULT_LABELLING,
    ignore: Names = (),
    output: Output = None,
    workers: FileToWrite = None,
    contradicted: FileToWrite = None,
    seed: int = 0,
    jobs: Jobs = -1,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Show how reliable each worker is, and the items whose votes their cells contradict.

    Parameters
    ----------
    table
        The items' cells. Without it, the votes alone are weighed.
    ignore
        Columns of the table to leave out.
    output
        A .csv, .tsv, .parquet or .xlsx file for each item's likeliest label, and every label's probability.
    workers
        Such a file for all the workers.
    contradicted
        Such a file for all the contradicted items.
    seed
        For the models of the cells.
    """
    from sepset.cli.crowd import show_crowd
    from sepset.files.writing import check_extension

    paths = {"labels": output, "workers": workers, "contradicted items": contradicted}
    for path in (path for path in paths.values() if path not in (None, "-")):
        _check_output(path, *filter(None, [table]), *labelling.files)
        check_extension(path)
    if len({Path(path).resolve() for path in paths.values() if path}) < sum(map(bool, paths.values())):
        raise InputError("--output, --workers and --contradicted each need a file of their own.")
    show_crowd(table, labelling, ignore, paths, seed, jobs, reading)


@app.command(sort_key=8)
def reproduce(
    paper: Literal["hypergraphical", "probabilistic"],
    /,
    *,
    output: Output = None,
    seeds: int | None = None,
    jobs: Jobs = -1,
) -> None:
    """Run a paper's experiments, and print the results beside its own.

    Parameters
    ----------
    paper
        Which paper.
    output
        A folder for the figures and tables, sepset-PAPER unless given.
    seeds
        How many runs to average: 100 for hypergraphical and 20 for probabilistic, unless given.
    """
    from sepset.cli.display import show, table
    from sepset.parameters import thread_count

    if seeds is not None and not 1 <= seeds <= 10_000:
        raise InputError(f"--seeds must be from 1 to 10,000, and is {seeds}.")
    folder, cores = Path(output or f"sepset-{paper}"), thread_count(jobs)
    folder.mkdir(parents=True, exist_ok=True)  # now, rather than fail after minutes of work
    experiment = import_module(f"sepset.experiments.{paper}")
    results = experiment.reproduce(n_jobs=cores, **({} if seeds is None else {"seeds": seeds}))
    for title, headings, rows in results.tables.values():
        show(title, table(headings, rows, numbers=range(1, len(headings))))
    results.save(folder)
    say("done", f"The figures and tables are in {folder}.")
