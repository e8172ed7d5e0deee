"""adjudge curve"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adjudge.cli import figures, show
from adjudge.cli import options as flags
from adjudge.errors import InputError

_MODELS = (
    "Any of logistic, forest, boosting, svm, neighbours, parzen, least-squares and majority; by "
    "default the first two. With --loss squared, any of least-squares, forest, boosting, svm, "
    "neighbours and mean."
)


@flags.shares("curve_loss")
def command(
    data: Annotated[Path, Argument(metavar="DATA", help="A table of features and classes.")],
    *,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    ignore: Annotated[str, Option(metavar="A,B", help="Columns that are not features.")] = "",
    models: Annotated[str, Option(metavar="A,B", help=_MODELS)] = "",
    sizes: Annotated[str, Option(metavar="N,N", help="Numbers of training rows.")] = "",
    repeats: Annotated[int, Option(help="How many random splits to average over.")] = 10,
    jobs: Annotated[int, Option(min=1, help="How many splits to run at once.")] = 1,
    plot: figures.Plot = None,
    out: flags.Out = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The file's encoding.")] = None,
    confidence: flags.Confidence = 0.95,
    seed: Annotated[int, Option(min=0, help="Fixes the random splits.")] = 0,
    overwrite: flags.Overwrite = False,
    as_json: flags.AsJson = False,
    shared: dict[str, Any],
) -> None:
    """Draw learning curves for models on a table of features.

    The curves show which model is best, and whether more training data would help.
    """
    from adjudge.io import write_table
    from adjudge.study import learning_curves
    from adjudge.study.models import classic
    from adjudge.study.table import read_examples
    from adjudge.tasks.costs import class_loss
    from adjudge.votes.wording import counted, listing, quoted

    inputs = flags.files_read(data, shared)
    written = figures.check_outputs(out, plot, inputs, "curves", overwrite)
    if not all(size.isdecimal() for size in _parts(sizes)):
        raise InputError(f"--sizes is {sizes!r}. Give numbers of rows, such as 50,100,200.")
    loss = shared.get("loss")
    numeric = isinstance(loss, str) and loss.strip().lower() == "squared"
    names = _parts(models.lower()) or ["least-squares" if numeric else "logistic", "forest"]
    estimators = {name: classic(name, numeric=numeric) for name in names}
    table = read_examples(
        data,
        {"sheet": sheet, "encoding": encoding},
        label=label,
        ignore=_parts(ignore),
        numeric=numeric,
    )
    if loss == "absolute" and table.classes.dtype.kind != "i":
        raise InputError("The absolute loss needs classes that are numbers. Give `costs`.")
    if loss is not None and not numeric:
        loss = class_loss(loss, table.classes, {"encoding": encoding})
    curves = learning_curves(
        estimators,
        table.X,
        table.y,
        sizes=[int(size) for size in _parts(sizes)] or None,
        repeats=repeats,
        loss=loss,
        confidence=confidence,
        seed=seed,
        n_jobs=jobs,
    )
    columns = {name: column.to_numpy() for name, column in curves.to_frame().items()}
    if out:
        write_table(out, columns, inputs=inputs, kind="curves", overwrite=overwrite)
    if plot:
        curves.plot(plot, overwrite=overwrite)

    verdicts = curves.verdicts()
    if as_json:
        show.as_json(
            {
                "n_rows": len(table.y),
                "label": table.label,
                "features": table.features,
                "curves": show.records(columns),
                "comparisons": [
                    {"question": question, "model": model, **asdict(found)}
                    for question, answers in verdicts.items()
                    for model, found in answers.items()
                ],
                "findings": [asdict(finding) for finding in curves.findings],
                "notes": table.notes,
                "written": written,
            }
        )
        return
    cells = curves.cells()
    read = f"{counted(len(table.y), 'row')}: {quoted(table.label)} from {listing(table.features)}."
    grid = show.table(["rows", *cells], zip(curves.sizes, *cells.values(), strict=True), n_left=0)
    caption = "± one standard error, if the rows are independent."
    answers = [
        line
        for question, found in verdicts.items()
        for line in (show.plain(question, "bold"), *(f"{m}. {c}" for m, c in found.items()))
    ]
    show.sections(
        [
            ("Read", read),
            (curves.quantity.capitalize(), [grid, show.plain(caption, "dim")]),
            ("Compared", answers),
            ("Notes", [*map(str, curves.findings), *table.notes]),
            ("Wrote", [str(path) for path in written]),
        ]
    )


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
