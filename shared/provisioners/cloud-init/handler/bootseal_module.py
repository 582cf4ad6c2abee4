# A cloud-init module that runs a stock one on the platform's own list. Each step has a copy of this
# file, which names its stock module below. The import is at the top, as cloud-init's own are,
# because a package upgrade may replace cloud-init's files before the step runs.
from cloudinit.config import cc_bootcmd as stock

meta = {"distros": ["all"], "frequency": "once-per-instance"}


# Before 23.2, cloud-init passes a log before the arguments. Since then it passes no log, names what
# it passes, and logs a deprecation for any function that has five parameters.
def handle(*given, **named):
    name, cfg, *rest, args = given or map(named.get, ["name", "cfg", "cloud", "args"])
    stock.handle(name, {**cfg, **args[0]}, *rest, [])
