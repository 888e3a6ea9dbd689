"""What the summary of a location and scatter says."""

from typing import TYPE_CHECKING

import numpy as np

from kthfit._utils.text import counted
from kthfit.cloud.criteria import CRITERIA
from kthfit.regression.summary.page import Facts, Grid, Prose, Section, Summary, number
from kthfit.regression.summary.sections import notes_on, outcome_of, rows_named
from kthfit.regression.summary.verdict import Spelling
from kthfit.solving.result import Reason

if TYPE_CHECKING:
    from kthfit.cloud.result import Plane, Scatter

_WHY = {
    Reason.WORK_LIMIT: "Up to about 35 rows, time_limit=60 may give a proof.",
    Reason.TIME_LIMIT: "The time limit ran out. Each further row about doubles a proof's time.",
    Reason.HEURISTIC: "There are too many rows for a proof.",
    Reason.INTERRUPTED: "The run was interrupted.",
    Reason.NUMERICS: "The rows differ too much in size for a proof in floating point.",
}
#: With more columns, the summary shows only the diagonal of the covariance.
_WIDEST = 6


def summarise(cloud: "Scatter", spelling: Spelling = str) -> Summary:
    sections = [_outcome(cloud, spelling), _estimates(cloud), _outliers(cloud)]
    if notes := [Prose(note) for note in notes_on(cloud.data)]:
        sections.append(Section("Notes", notes))
    return Summary(sections)


def verdict(cloud: "Scatter", spelling: Spelling) -> str:
    if cloud.plane:
        count = int(np.isfinite(cloud.distances).sum())
        return (
            f"Proven optimal: {count:,} of the {cloud.n:,} rows lie on the plane "
            f"{_equation(cloud.plane, cloud.names)}, so the covariance is singular. Distances "
            "are measured within that plane, and any row off it is flagged."
        )
    if cloud.reason is None:
        return f"Proven optimal: no other {cloud.h} rows do better."
    return f"Not proven optimal: this is the best subset found. {spelling(_WHY[cloud.reason])}"


def _outcome(cloud: "Scatter", spelling: Spelling) -> Section:
    facts = {
        "method": f"{cloud.method}. {CRITERIA[cloud.method].description}",
        "size": f"n = {cloud.n}, p = {cloud.p}, h = {cloud.h}",
        **outcome_of(cloud),
    }
    known = Facts([(name, value) for name, value in facts.items() if value])
    return Section("Location and scatter", [known, Prose(verdict(cloud, spelling))])


def _estimates(cloud: "Scatter") -> Section:
    columns = {"location": cloud.location, "std. deviation": np.sqrt(np.diag(cloud.covariance))}
    headings, table = [*columns], np.column_stack([*columns.values()])
    if 1 < cloud.p <= _WIDEST:
        headings += [f"cov. {name}" for name in cloud.names]
        table = np.hstack([table, cloud.covariance])
    rows = [
        [name, *(number(value, 5) for value in row)]
        for name, row in zip(cloud.names, table, strict=True)
    ]
    return Section("Reweighted estimates", [Grid(["", *headings], rows)])


def _outliers(cloud: "Scatter") -> Section:
    flagged = f"{counted(len(cloud.outliers), 'row')} beyond a distance of {cloud.limit:.3g}"
    facts = [("flagged", f"{flagged}, as 2.5% of normal rows would be")]
    if len(cloud.outliers):
        facts.append(("outliers", rows_named(cloud.data, cloud.outliers)))
    return Section("Outliers (the first row is 1)", [Facts(facts)])


def _equation(plane: "Plane", names: tuple[str, ...]) -> str:
    terms = [
        f"{'-' if factor < 0 else '+'} {f'{abs(factor):.7g} ' * bool(abs(factor) != 1)}{name}"
        for factor, name in zip(plane.normal, names, strict=True)
        if factor
    ]
    return f"{' '.join(terms).removeprefix('+ ')} = {number(plane.offset)}"
