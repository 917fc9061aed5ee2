import json


def assert_prints_both_ways(cli, command, keys, printed):
    code, out, _ = cli(command)
    assert (code, printed in out) == (0, True)
    code, out, _ = cli(f"{command} --json")
    assert code == 0
    assert set(keys.split()) <= json.loads(out).keys()
