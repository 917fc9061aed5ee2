"""The default scales' chances, for tests of readers that should outlast a refit."""

from counterplay.knowledge.measured import measured

(PRESENT,) = measured().scales["presence"]


def with_rules(count):
    top, miss = measured().scales["count"]
    return top * (1 - miss**count)
