"""Reads [source, served] pairs as JSON, and prints the pairs that PyYAML reads differently."""
import json
import sys

import yaml


def read(text):
    try:
        # repr tells 1 from 1.0 and True, and makes NaN equal to itself.
        return repr(yaml.safe_load(text))
    except (yaml.YAMLError, ValueError):
        return None


results = [(source, read(source), read(served)) for source, served in json.load(sys.stdin)]
# A source that only PyYAML refuses has no value to compare. What is served must always be readable.
compared = [result for result in results if result[1] is not None or result[2] is None]
json.dump({"compared": len(compared), "different": [r for r in compared if r[1] != r[2] or r[2] is None]}, sys.stdout)
