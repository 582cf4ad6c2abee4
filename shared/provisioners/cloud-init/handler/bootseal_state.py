# What one instance has yet to report. It is in the instance's own folder, so a clone has its own.
import functools
import json
import os
import sys

from cloudinit import atomic_helper

PATH = os.path.join(os.path.dirname(__file__), "bootseal_state.json")


# A fault in reporting must not fail a boot.
def harmless(function):
    @functools.wraps(function)
    def guarded(*args):
        try:
            return function(*args)
        except Exception as error:
            print("Bootseal cannot report: %s" % type(error).__name__, file=sys.stderr)

    return guarded


def load(path=PATH):
    with open(path) as file:
        return json.load(file)


@harmless
def save(state):
    # Nothing may come back after `cloud-init clean`.
    if os.path.exists(__file__):
        atomic_helper.write_json(PATH, state, 0o600)
