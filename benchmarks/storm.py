"""Storm on a published net. Run as a module, it checks one PRISM file and prints nothing."""

import sys

import stormpy


def reduced_model(net):
    """The net in PRISM's language, reduced as one would by hand. Storm does not finish the plain one.

    Every place is a bit. On leaving a phase, its places are cleared and their modifiers are added to sums.
    """
    goals = [goal for player in net.players for goal in player.goals]
    folded = {
        item.name: {place: int(added) for place, added in item.modifiers.items() if place[0] != item.name[0]}
        for item in net.transitions
    }
    lines = ["ctmc", "module net"]
    lines += [f"{place.name} : [0..1] init {place.tokens};" for place in net.places]
    lines += [f"sum_{name} : [0..{sum(terms.values())}] init 0;" for name, terms in folded.items() if terms]
    for item in net.transitions:
        guards = [f"{place}=1" for place in item.inputs] + [
            f"{place}=0" for place in (*item.inhibitors, *goals)
        ]
        rate = [str(item.rate), *([f"sum_{item.name}"] if folded[item.name] else [])]
        rate += [
            f"{added}*{place}" for place, added in item.modifiers.items() if place not in folded[item.name]
        ]
        updates = dict.fromkeys(item.inputs, 0) | dict.fromkeys(item.outputs, 1)
        left = next(iter(item.inputs))[0]
        if left != item.name[0]:
            for name, terms in folded.items():
                gained = [
                    f"{added}*{at}" for at, added in terms.items() if at[0] == left and at not in updates
                ]
                if name[0] == left and terms:
                    updates[f"sum_{name}"] = 0
                elif gained:
                    updates[f"sum_{name}"] = (
                        f"min({sum(terms.values())}, {'+'.join([f'sum_{name}', *gained])})"
                    )
            updates |= {place.name: 0 for place in net.places if place.name[0] == left}
        if item.rate or item.modifiers:
            changes = " & ".join(f"({name}'={value})" for name, value in updates.items())
            lines.append(f"[] {' & '.join(guards)} -> {'+'.join(rate)} : {changes};")
    return "\n".join([*lines, "endmodule", f'label "won" = {goals[0]}=1;'])


def check(path):
    """The first player's chance of its goal, and the number of states."""
    program = stormpy.parse_prism_program(str(path), prism_compatibility=True)
    properties = stormpy.parse_properties('P=? [F "won"]', program)
    model = stormpy.build_model(program, properties)
    return stormpy.model_checking(model, properties[0]).get_value(model.initial_states[0]), model.nr_states


if __name__ == "__main__":
    check(sys.argv[1])
