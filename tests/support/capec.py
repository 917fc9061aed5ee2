"""Small STIX bundles in CAPEC's form."""


def pattern(number, flow=None, links=None, **others):
    sources = {"capec": f"CAPEC-{number}", **(links or {})}
    return {
        "type": "attack-pattern",
        "id": f"attack-pattern--{number}",
        "name": f"Pattern {number}",
        "external_references": [{"source_name": name, "external_id": key} for name, key in sources.items()],
        "x_capec_execution_flow": flow,
        **others,
    }


def bundle(*objects):
    return {"type": "bundle", "objects": list(objects)}
