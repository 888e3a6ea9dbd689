"""A hypothesis about coefficients, from any of its spellings to independent linear restrictions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kthfit._utils.text import counted, listed, unknown
from kthfit.arrays import Floats, Mask, unmasked
from kthfit.errors import InputError
from kthfit.numerics.rank import independent_columns


@dataclass(frozen=True)
class Hypotheses:
    """Those that can be stated about one set of estimates."""

    names: tuple[str, ...]
    terms: Mapping[str, Sequence[int]]
    is_estimated: Mask

    def restrictions(self, hypothesis: Any, value: Any, imposed: Floats | None) -> Floats:
        """A row for each contrast that the others do not imply, with its value at the end.

        `imposed` has such a row for each equality that the fit was made to meet.
        """
        contrasts, labels = self._contrasts(hypothesis)
        stated = np.column_stack([contrasts, self._values(value, labels)])
        known = 0 if imposed is None else len(imposed)
        rows = stated if imposed is None else np.vstack([imposed, stated])
        is_new = independent_columns(rows[:, :-1].T)
        if not is_new.all() and independent_columns(rows.T).sum() > is_new.sum():
            raise InputError(
                "The restrictions contradict each other" + " or the fit's constraints" * (known > 0)
                + ": no coefficients meet them all. Check the values."
            )  # fmt: skip
        if not is_new[known:].any():
            raise InputError("There is nothing to test: the fit's constraints impose just that.")
        return np.asarray(stated[is_new[known:]])

    def _contrasts(self, hypothesis: Any) -> tuple[Floats, Sequence[Any]]:
        """The contrasts, and the label by which each takes its value."""
        given = [hypothesis] if isinstance(hypothesis, str) else hypothesis
        if isinstance(given, list | tuple) and all(isinstance(each, str) for each in given):
            named = dict.fromkeys(place for name in given for place in self._places(name))
            places = [place for place in named if self.is_estimated[place]]
            contrasts = np.eye(len(self.names))[places]
            labels: Sequence[Any] = [self.names[place] for place in places]
        else:
            contrasts, labels = self._matrix(hypothesis)
        for place in np.flatnonzero(contrasts.any(axis=0) & ~self.is_estimated)[:1]:
            raise InputError(f"{self.names[place]!r} was not estimated. Give it the weight 0.")
        if not (len(contrasts) and contrasts.any(axis=1).all()):
            raise InputError("There is nothing to test. Name a coefficient that was estimated.")
        return contrasts, labels

    def _matrix(self, given: Any) -> tuple[Floats, Sequence[Any]]:
        try:
            if hasattr(given, "items"):
                matrix, labels = self._named_columns(given)
            else:
                matrix = np.atleast_2d(np.asarray(unmasked(given), np.float64))
                labels = range(len(matrix))
            if matrix.shape[1:] == (len(self.names),) and np.isfinite(matrix).all():
                return matrix, labels
        except InputError:
            raise
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"Give the names of terms, or a matrix of finite numbers with {len(self.names)} "
            "columns: one for each coefficient, with any intercept first."
        )

    def _named_columns(self, given: Any) -> tuple[Floats, Sequence[Any]]:
        """Labelled columns are aligned by their labels, as in a data frame."""
        import pandas as pd

        columns = {self._place(name): weights for name, weights in given.items()}
        if len(columns) < len(given.keys()):
            raise InputError("The contrasts name a coefficient twice. Name each once.")
        frame = pd.DataFrame(columns, [0] if all(map(np.isscalar, columns.values())) else None)
        matrix = frame.reindex(columns=range(len(self.names)), fill_value=0).to_numpy(np.float64)
        return matrix, list(frame.index)

    def _values(self, given: Any, labels: Sequence[Any]) -> Floats:
        if hasattr(given, "items"):
            given = self._matched(list(given.items()), labels)
        try:
            values = np.asarray(unmasked(given), np.float64)
            if values.shape in ((), (len(labels),)) and np.isfinite(values).all():
                return np.broadcast_to(values, len(labels))
        except (TypeError, ValueError):
            pass
        wanted = counted(len(labels), "contrast")
        if isinstance(labels[0], str):
            wanted += f" that could be estimated, {listed([*map(repr, labels)])}"
        raise InputError(f"Give one finite value, or one for each of the {wanted}.")

    def _matched(self, pairs: list[tuple[Any, Any]], labels: Sequence[Any]) -> list[Any]:
        """The values in the order of the labels. Keys that only count from 0 are positions."""
        keys, named = [key for key, _ in pairs], dict(pairs)
        is_one_to_one = len(named) == len(keys) and len({*labels}) == len(labels)
        if is_one_to_one and {*labels} <= {*keys} <= {*labels, *self.names}:
            return [named[label] for label in labels]
        if keys in (list(labels), list(range(len(labels)))):
            return [value for _, value in pairs]
        raise InputError(
            f"The values have the labels {listed([*map(repr, keys)])}, but the contrasts have "
            f"{listed([*map(repr, labels)])}. Use those, or give a plain list in that order."
        )

    def _place(self, name: str) -> int:
        if name not in self.names:
            raise InputError(unknown("coefficient", str(name), self.names))
        return self.names.index(name)

    def _places(self, name: str) -> Sequence[int]:
        """By a term's or a coefficient's name, or by that of the column in a term such as C(g)."""
        if name in self.names and name not in self.terms:
            return [self.names.index(name)]
        wrapped = rf"[\w.]+\({re.escape(name)}(, .*)?\)"
        for matches in (
            [term for term in self.terms if _factors_in(term) == _factors_in(name)],
            [term for term in self.terms if ":" not in term and re.fullmatch(wrapped, term)],
        ):
            if len(matches) == 1 or name in matches:
                return self.terms[name if name in matches else matches[0]]
        raise InputError(unknown("term", name, list(self.terms)))


def _factors_in(term: str) -> set[str]:
    return set(re.sub(r"[\s`]", "", term).replace("^", "**").split(":"))
