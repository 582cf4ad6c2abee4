# A cloud-init module that comes first in each stage, to watch it, and last of all, to report.
import hashlib
import os
import re

import bootseal_sender
from bootseal_state import PATH, harmless, load, save
from bootseal_steps import is_in_use
from bootseal_watcher import LISTS, WATCHER

meta = {"distros": ["all"], "frequency": "always"}
REPORTER = "/var/lib/bootseal/reporter.json"
SEED_URL = re.compile(r"https?://\S*/seed/[\w.-]+")


# Returns the module lists with this module in them, if this boot has anything to report.
@harmless
def schedule(plan, cloud, lists, folder):
    source = cloud.datasource
    url = SEED_URL.search(str(getattr(source, "seed", "")))
    url = url and url.group()
    token = url or source.dsname == "Bootseal" and agent_token()
    # A seed disk names no broker. Nobody watched the first boot of a machine that is in use.
    if not token or is_in_use(folder) and not os.path.exists(PATH):
        return {}
    state = load() if os.path.exists(PATH) else {"failures": []}
    # Each token gets one report.
    digest = hashlib.sha256(token.encode()).hexdigest()
    if state.get("token") != digest:
        environ = url and bootseal_sender.route(folder)
        state.update(token=digest, url=url, environ=environ, is_answered=False)
    if not state.get("has_ended"):
        names = state["names"] = plan["parts"]
        state["has_scripts"] = "scripts" in plan["steps"]
        state["failures"] += [["platform", names.get(it, it)] for it in WATCHER.failed_parts()]
    if state.get("is_answered"):
        return {}
    save(state)
    # The module's one argument says whether this is its last run, which reports.
    watch, report = (["bootseal_report", "always", it] for it in [False, True])
    stages = {key: [watch, *lists[key]] for key in LISTS.split()}
    stages["cloud_final_modules"].append(report)
    return stages


# An agent from before there were reports keeps no such file.
def agent_token():
    return os.path.exists(REPORTER) and load(REPORTER).get("token")


# The arguments differ between versions of cloud-init, as bootseal_module.py explains.
def handle(*given, **named):
    _, cfg, cloud, *_, args = given or map(named.get, ["name", "cfg", "cloud", "args"])
    run(cfg, cloud, *args)


@harmless
def run(cfg, cloud, is_last):
    if is_last:
        return report(WATCHER.state, cfg, cloud)
    WATCHER.state = load()
    if not WATCHER.state.get("has_ended"):
        WATCHER.watch(cfg, cloud)


def report(state, cfg, cloud):
    if not state.get("has_ended"):
        note_stages(state, cloud)
        state["has_ended"] = True
        save(state)
    # The machine may be about to power off, so the first attempt gets a moment.
    bootseal_sender.send_in_background(state, 5 if "power_state" in cfg else 0)


# A stage can also fail as a whole, outside any module. In status.json a module's error starts with
# a bracket, and counts here only if the watcher noted no failure at all. A stage's failure is the
# tenant's if there is a tenant's cloud-config.
def note_stages(state, cloud):
    status = load(os.path.join(cloud.paths.get_cpath("data"), "status.json"))["v1"]
    for stage in ["init-local", "init", "modules-config"]:
        errors = status.get(stage, {}).get("errors", [])
        if any(not it.startswith("(") or not state["failures"] for it in errors):
            WATCHER.note(stage, WATCHER.tenant())
