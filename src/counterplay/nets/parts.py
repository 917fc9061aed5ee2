"""A net as a part of a larger one: renamed, and able to wait for its turn."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from counterplay.nets.net import Net, Place, Player, Rule, Transition


class Part:
    """Its places and transitions are named "label:name". It is passed when `lead` reaches a goal in it."""

    def __init__(self, label: str, net: Net, lead: str) -> None:
        self.label, self.lead, self.net = label, lead, _renamed(net, f"{label}:")
        self.goals = self.net.player(lead).goals
        # Tokens alone cannot hold back a rule, or a transition that has no input.
        has_rules = any(player.strategy for player in net.players)
        needs_gate = has_rules or not all(item.inputs for item in net.transitions)
        self.gate = {f"running/{label}": 1} if needs_gate else {}
        self.opening = {place.name: place.tokens for place in self.net.places if place.tokens} | self.gate

    def places(self, *, is_open: bool) -> list[Place]:
        gates = [Place(name, f"{self.label} is under way", 1) for name in self.gate]
        return [place if is_open else replace(place, tokens=0) for place in (*self.net.places, *gates)]

    def transitions(self, onward: Mapping[str, int] | None) -> list[Transition]:
        """The firing that passes the part also marks `onward`. With None, it ends the episode."""
        stops = {} if onward is None or self._stops_by_itself() else dict.fromkeys(self.goals, 1)
        joined = []
        for item in self.net.transitions:
            inputs, outputs = item.inputs, item.outputs
            if onward is not None and self.passes(item):
                inputs, outputs = inputs | self.gate, {**outputs, **onward}
            elif not inputs:
                inputs, outputs = self.gate, outputs | self.gate
            joined.append(replace(item, inputs=inputs, outputs=outputs, inhibitors=item.inhibitors | stops))
        return joined

    def rules(self, player: str) -> list[Rule]:
        rules = (rule for each in self.net.players if each.name == player for rule in each.strategy)
        return [replace(rule, when=self.gate | rule.when) for rule in rules]

    def passes(self, item: Transition) -> bool:
        return any(item.token_changes.get(goal, 0) > 0 for goal in self.goals)

    def _stops_by_itself(self) -> bool:
        """Whether one token does all the moving, and the goal takes it. Nothing can then fire afterwards."""
        moving = {place for item in self.net.transitions for place in item.inputs}

        def movers(tokens: Mapping[str, int]) -> int:
            return sum(count for place, count in tokens.items() if place in moving)

        return movers(self.opening) <= 1 and all(
            item.inputs and movers(item.outputs) <= 1 - self.passes(item) for item in self.net.transitions
        )


def _renamed(net: Net, prefix: str) -> Net:
    def keys[Value](table: Mapping[str, Value]) -> dict[str, Value]:
        return {prefix + name: value for name, value in table.items()}

    def names(items: Iterable[str]) -> tuple[str, ...]:
        return tuple(prefix + name for name in items)

    def transition(item: Transition) -> Transition:
        arcs = {kind: keys(getattr(item, kind)) for kind in ("inputs", "outputs", "inhibitors", "modifiers")}
        return replace(item, name=prefix + item.name, **arcs)

    def player(item: Player) -> Player:
        rules = tuple(Rule(keys(rule.rates), keys(rule.when)) for rule in item.strategy)
        return replace(item, observes=names(item.observes), goals=names(item.goals), strategy=rules)

    return replace(
        net,
        places=tuple(replace(place, name=prefix + place.name) for place in net.places),
        transitions=tuple(map(transition, net.transitions)),
        players=tuple(map(player, net.players)),
    )
