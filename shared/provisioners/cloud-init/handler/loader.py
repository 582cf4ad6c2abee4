#part-handler
# Saves Bootseal's other parts as files, and then runs bootseal_overlay.py.
# cloud-init has put this folder on Python's path.
import importlib
import os

from cloudinit import util

frequency = "always"
# Python can overlook a file that is written just after it has listed the folder.
importlib.invalidate_caches()


def list_types():
    return ["text/x-bootseal"]


def handle_part(cloud, kind, name, text):
    folder = os.path.dirname(__file__)
    if name:
        util.write_file(os.path.join(folder, name), text, 0o600)
    importlib.invalidate_caches()
    # The watcher has to be listening before the boothooks run.
    if name == "bootseal_watcher.py":
        importlib.import_module(name[:-3])
    if kind == "__end__":
        importlib.import_module("bootseal_overlay").apply(cloud, folder)
