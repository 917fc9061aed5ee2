"""A long column that holds each distinct value once, so that a rule runs once a value and not once a row."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Floats, Ints

type Codes = NDArray[np.signedinteger[Any]]


class Column[T]:
    """Row `i` holds `values[codes[i]]`. Until it is `compacted`, a value may stand twice, or in no row."""

    __slots__ = ("codes", "values")

    def __init__(self, values: Sequence[T], codes: Codes) -> None:
        self.values, self.codes = values, codes

    @staticmethod
    def of[V](rows: Sequence[V]) -> Column[V]:
        """It is compact."""
        if len({bool, int, float}.intersection(map(type, rows))) > 1:  # A dict takes True, 1 and 1.0 as one.
            return Column.of(list(zip(map(type, rows), rows, strict=True))).mapped(lambda typed: typed[1])
        values = list(dict.fromkeys(rows))
        if len(values) == 1:
            return Column.filled(values[0], len(rows))
        code_of = dict(zip(values, range(len(values)), strict=True))
        return Column(values, np.fromiter(map(code_of.__getitem__, rows), np.int32, len(rows)))

    @staticmethod
    def filled[V](value: V, length: int) -> Column[V]:
        """Its codes take no memory."""
        return Column([value], np.ndarray(length, np.int32, bytes(4), strides=(0,)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> T:
        value: T = self.values[self.codes[row]]
        return value

    def __iter__(self) -> Iterator[T]:
        return map(self.values.__getitem__, self.codes.tolist())

    def mapped[V](self, function: Callable[[T], V]) -> Column[V]:
        return Column(list(map(function, self.values)), self.codes)

    def mask(self, test: Callable[[T], object] = bool) -> Bools:
        return self._spread(np.fromiter(map(bool, map(test, self.values)), np.bool_, len(self.values)))

    def floats(self) -> Floats:
        return self._spread(np.array(self.values, np.float64))

    def take(self, rows: Ints | Bools) -> Column[T]:
        codes = self.codes[rows]
        return (
            Column.filled(self.values[0], len(codes)) if len(self.values) == 1 else Column(self.values, codes)
        )

    def overlaid(self, rows: Ints | Bools, other: Column[T]) -> Column[T]:
        """With the values of `other` in `rows`, which must be as many."""
        codes = self.codes.copy()
        codes[rows] = other.codes + len(self.values)
        return Column([*self.values, *other.values], codes) if len(other) else self

    def with_value(self, where: Bools, value: T) -> Column[T]:
        return self.overlaid(where, Column.filled(value, int(np.count_nonzero(where))))

    def followed_by(self, other: Column[T]) -> Column[T]:
        return Column([*self.values, *other.values], np.append(self.codes, other.codes + len(self.values)))

    def beside[V](self, other: Column[V]) -> Column[tuple[T, V]]:
        """The pair of values in each row."""
        if len(other.values) == 1:
            return self.mapped(lambda value: (value, other.values[0]))
        if len(self.values) == 1:
            return other.mapped(lambda value: (self.values[0], value))
        width = len(other.values)
        keys = self.codes.astype(np.int64) * width + other.codes
        found = np.unique(keys)
        pairs = [(self.values[key // width], other.values[key % width]) for key in found.tolist()]
        return Column(pairs, np.searchsorted(found, keys).astype(np.int32))

    def first_rows(self) -> Ints:
        """[value]: the first row that holds it, or else the number of rows."""
        firsts = np.full(len(self.values), len(self))
        np.minimum.at(firsts, self.codes, np.arange(len(self)))
        return firsts

    def compacted(self) -> Column[T]:
        """With only the values that some row holds, once each, in the order of their first rows."""
        if len(self.values) == 1 and len(self):
            return self
        firsts = self.first_rows()
        used = np.argsort(firsts)[: np.count_nonzero(firsts < len(self))]
        distinct = Column.of(list(map(self.values.__getitem__, used.tolist())))
        new_codes = np.zeros(len(self.values), np.int32)
        new_codes[used] = distinct.codes
        return Column(distinct.values, new_codes[self.codes])

    def distinct(self) -> set[T]:
        return set(compress(self.values, np.bincount(self.codes).tolist()))

    def _spread[Kind: np.generic](self, by_value: NDArray[Kind]) -> NDArray[Kind]:
        if len(by_value) and (by_value == by_value[0]).all():
            return np.full(len(self), by_value[0])
        return by_value[self.codes]
