#part-handler
# Saves Bootseal's other parts as files, and then runs bootseal_overlay.py.
# cloud-init has put this folder on Python's path.
import importlib
import os
import pkgutil

from cloudinit import util

frequency = "always"
folder = os.path.dirname(__file__)
finder = pkgutil.get_importer(folder)


# Python lists a folder again only if its time has changed, and that time moves in ticks of several
# milliseconds. So it would overlook modules that we and cloud-init write here, and cloud-init skips
# a module that it cannot find. This has the folder listed for every import.
def find_spec(*given):
    finder.invalidate_caches()
    return type(finder).find_spec(finder, *given)


finder.find_spec = find_spec


def list_types():
    return ["text/x-bootseal"]


def handle_part(cloud, kind, name, text):
    if name:
        util.write_file(os.path.join(folder, name), text, 0o600)
    # The watcher has to be listening before the boothooks run.
    if name == "bootseal_watcher.py":
        importlib.import_module(name[:-3])
    if kind == "__end__":
        importlib.import_module("bootseal_overlay").apply(cloud, folder)
