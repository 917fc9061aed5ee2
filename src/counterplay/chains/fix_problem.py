"""The choice of detections, in the form that the search works on."""

import numpy as np

from counterplay.chains import level
from counterplay.chains.fix_kernels import Terms, group_logs, quiet_with_each
from counterplay.chains.model import AttackerModel, beyond, passing
from counterplay.core.arrays import Bools, Floats, Ints

SLACK = 1e-9  # lets efforts such as 0.1 + 0.2 fit a budget of 0.3


class Problem:
    """`before` and `after` are the misses without and with each new detection."""

    def __init__(
        self, model: AttackerModel, before: Floats, after: Floats, effort: Floats, budget: float
    ) -> None:
        self.model, self.effort, self.budget = model, effort, budget
        weighted = level.WEIGHTS > 0
        self.terms = _terms(model, before[..., weighted], after[..., weighted], effort, budget)
        self._quiet: dict[bytes, float] = {}
        self._with_each: dict[bytes, tuple[float, Floats]] = {}
        self._empty = float(model.weight @ (model.empty / (1 - model.empty))) / len(model.actors)
        self.useful = (after < before).any(axis=(1, 2)) & (
            model.offered.any(axis=0) | model.habit.any(axis=(0, 1))
        )

    def open_picks(self, raised: Bools) -> Bools:
        """The techniques that could still be added to `raised`: used, improvable and affordable."""
        left = self.budget - self.effort[raised].sum() + SLACK
        return np.asarray(self.useful & ~raised & (self.effort <= left))

    def split_at(self, logs: Floats) -> Floats:
        """[group, lane]: 1 where the aware attacker's best split of the stages uses it, and for each pool."""
        model, taken = self.model, np.ones(logs.shape)
        menus = slice(len(model.pools.starts) - 1, None)
        chosen = model.blocks.best_split(model.by_block(logs[menus]))
        taken[menus] = chosen[model.menus.block, model.menus.row]
        return taken

    def best_pick(self, raised: Bools, candidates: Ints, *, per_effort: bool) -> int:
        """The one that buys most on top of `raised`. A bound on each spares trying most of them."""
        # The order of a plan mostly retraces the greedy one.
        if (key := np.packbits(raised).tobytes()) not in self._with_each:
            logs = group_logs(self.terms, raised.astype(np.float64))
            self._with_each[key] = quiet_with_each(self.terms, self.split_at(logs), logs, raised)
        quiet, with_each = self._with_each[key]
        cost = self.effort[candidates] + SLACK if per_effort else np.ones(len(candidates))
        gain, is_exact = (quiet - with_each[candidates]) / cost, np.zeros(len(candidates), np.bool_)
        while not is_exact[at := int((gain >= gain.max() - 1e-12 * quiet / cost).argmax())]:
            gain[at] = (quiet - self.quiet(with_picks(raised, candidates[[at]]))) / cost[at]
            is_exact[at] = True
        return int(candidates[at])

    def quiet(self, raised: Bools) -> float:
        """The mean unseen chance, plus a constant for the draws that are no attack."""
        if (key := np.packbits(raised).tobytes()) not in self._quiet:
            self._quiet[key] = self._worked_out(raised)
        return self._quiet[key]

    def _worked_out(self, raised: Bools) -> float:
        model, logs = self.model, group_logs(self.terms, raised.astype(np.float64))
        pools = len(model.pools.starts) - 1
        rows = model.pools.drawn @ logs[:pools]
        rows[1] += model.blocks.best_sum(model.by_block(logs[pools:]))
        return float(np.exp(rows.reshape(-1, logs.shape[1]) + self.terms.log_weight).sum())

    def unseen(self, quiet: float) -> float:
        return min(float(beyond(quiet, self._empty)), 1.0)


def with_picks(raised: Bools, more: Ints) -> Bools:
    plan = raised.copy()
    plan[more] = True
    return plan


def _terms(model: AttackerModel, before: Floats, after: Floats, effort: Floats, budget: float) -> Terms:
    pools, menus, rows = model.pools, model.menus, len(model.weight)
    base = np.concatenate([model.pool_logs(before), model.menu_logs(before)])
    lanes, count = base[0].size, len(pools.starts) - 1

    entries = np.flatnonzero((after < before).any(axis=2)[pools.techniques, pools.settings])
    alone, unused = pools.techniques[entries], pools.unused[entries]
    was, then = (miss[alone, pools.settings[entries]] for miss in (before, after))
    members, starts, ends, menu, change = _menu_terms(model, before, after, effort, budget)
    row, pool = np.nonzero(pools.drawn.reshape(2 * rows, count))
    link_row = np.append(row, rows + menus.row)
    order, mass = np.argsort(link_row, kind="stable"), model.mass[..., level.WEIGHTS > 0].reshape(-1, lanes)
    group = np.append(np.searchsorted(pools.starts, entries, side="right") - 1, count + menu)
    return Terms(
        base=base.reshape(-1, lanes),
        starts=np.append(np.arange(len(alone)), len(alone) + starts),
        ends=np.append(np.arange(len(alone)) + 1, len(alone) + ends),
        members=np.append(alone, members),
        group=group,
        firsts=np.searchsorted(group, np.arange(len(base) + 1)),
        change=np.concatenate([np.log(passing(unused, then) / passing(unused, was)), change]).reshape(
            -1, lanes
        ),
        link_row=link_row[order],
        link_group=np.append(pool, count + np.arange(len(menus.row)))[order],
        log_weight=np.log(mass, where=mass > 0, out=np.full(mass.shape, -np.inf)),
        effort=effort,
    )


def _menu_terms(
    model: AttackerModel, before: Floats, after: Floats, effort: Floats, budget: float
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """A menu improves by a step once all of its techniques that are missed more than the next are raised.

    Levels that order the techniques alike share their terms.
    """
    menus, menu = model.menus, model.menus.of_entry
    first = menus.starts[menu]
    floor = np.maximum.reduceat(after[menus.techniques, menus.settings], menus.starts[:-1])[menu]
    ranks = np.argsort(np.argsort(-before, axis=0, kind="stable"), axis=0)
    orders, order_of = np.unique(ranks, axis=2, return_inverse=True)
    parts = []
    for number in range(orders.shape[2]):
        members = menus.techniques[np.lexsort((orders[menus.techniques, menus.settings, number], menu))]
        missed = np.maximum(before[members, menus.settings], floor) * (order_of == number)
        is_last = np.arange(1, len(menu) + 1) == menus.starts[menu + 1]
        following = np.where(is_last[:, None], floor * (order_of == number), np.roll(missed, -1, axis=0))
        spent = np.cumsum(effort[members], dtype=np.longdouble)
        is_affordable = spent - spent[first] + effort[members[first]] <= budget + 2 * SLACK
        at = np.flatnonzero((following < missed).any(axis=1) & is_affordable)
        unused, offset = menus.unused[menu[at]], number * len(menu)
        change = np.log(passing(unused, following[at]) / passing(unused, missed[at]))
        parts.append((members, offset + first[at], offset + at + 1, menu[at], change))
    members, starts, ends, of_menu, change = (np.concatenate(part) for part in zip(*parts, strict=True))
    by_menu = np.argsort(of_menu, kind="stable")
    return members, starts[by_menu], ends[by_menu], of_menu[by_menu], change[by_menu]
