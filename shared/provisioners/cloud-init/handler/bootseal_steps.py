# Gives each of the platform's steps a module of its own, next to the stock module of its kind.
# The two sides then share no list, so neither can drop the other's items or fail them.
import glob
import os

from cloudinit import util

PACKAGES = "package_update_upgrade_install"
LAST = ["scripts_user", "final_message", "power_state_change"]
SCRIPTS = ["scripts_per_once", "scripts_per_boot", "scripts_per_instance", *LAST]


# Returns the two module lists, with the platform's steps in them.
def schedule(plan, tenant, merged, folder):
    early = ModuleList(merged.get("cloud_init_modules"))
    late = ModuleList(merged.get("cloud_final_modules"))
    steps = plan["steps"]
    if "write_files_deferred" in steps and "write_files" in early.names:
        yield_to_tenant(steps["write_files_deferred"]["config"]["write_files"], files_of(tenant))
    if "scripts" in steps and "scripts_vendor" in late.names:
        # The tenant's entry may ask for every boot, but the platform's scripts run once.
        late.entries[late.names.index("scripts_vendor")] = "scripts_vendor"

    # A once-only step that the vendor-data gains later must not run on a machine that is in use.
    is_first_boot = not is_in_use(folder)
    with open(os.path.join(folder, "bootseal_module.py")) as file:
        module = file.read()
    entries = {}
    for name, step in steps.items():
        path = os.path.join(folder, "cc_bootseal_%s.py" % name)
        if name == "bootcmd" or is_first_boot:
            util.write_file(path, module.replace("bootcmd", step["module"]), 0o600)
        if os.path.exists(path) and step.get("unless") not in early.names + late.names:
            frequency = "always" if name == "bootcmd" else "once-per-instance"
            entries[name] = ["bootseal_" + name, frequency, step["config"]]

    after_users = early.end if "users_groups" in early.names else early.find(["ssh"], early.end)
    after_packages = late.find([PACKAGES], -1) + 1
    return {
        "cloud_init_modules": early.with_steps(
            entries,
            ("bootcmd", early.find(["bootcmd"], 0)),
            ("write_files", early.find(["write_files"], 0)),
            ("admin", after_users),
        ),
        "cloud_final_modules": late.with_steps(
            entries,
            ("packages", after_packages),
            ("write_files_deferred", late.find(["write_files_deferred"], after_packages)),
            ("scripts", late.find(SCRIPTS, late.end)),
            ("runcmd", late.find(LAST, late.end)),
        ),
    }


# A machine is in use once any module has run for this instance, which leaves a semaphore.
def is_in_use(folder):
    return glob.glob(os.path.join(glob.escape(folder), "..", "sem", "config_*"))


# After a reboot, a list of modules may be the one that we made for the last boot.
def stock_entries(entries):
    return [it for it in as_list(entries) if not name_of(it).startswith("bootseal_")]


class ModuleList:
    def __init__(self, entries):
        self.entries = stock_entries(entries)
        self.names = [name_of(it) for it in self.entries]
        self.end = len(self.entries)

    def find(self, names, default):
        return next((index for index, it in enumerate(self.names) if it in names), default)

    # The steps keep their own order, however the tenant has ordered the stock modules.
    def with_steps(self, steps, *places):
        entries, index = list(self.entries), self.end
        for name, place in reversed(places):
            if name in steps:
                index = min(index, place)
                entries.insert(index, steps[name])
        return entries


def name_of(entry):
    name = entry.get("name") if isinstance(entry, dict) else (as_list(entry) or [entry])[0]
    name = str(name).strip().replace("-", "_")
    return name[3:] if name.startswith("cc_") else name


# The tenant's early files are written before the platform's deferred ones, and must still win.
def yield_to_tenant(files, theirs):
    early = [it for it in theirs if not util.get_cfg_option_bool(it, "defer")]
    replaced = {path_of(it) for it in early if not util.get_cfg_option_bool(it, "append")}
    files[:] = [it for it in files if path_of(it) not in replaced]
    # What the tenant has appended to a path is appended again if the platform replaces that file.
    erased = {path_of(it) for it in files if not util.get_cfg_option_bool(it, "append")}
    files.extend(it for it in early if path_of(it) in erased)


def files_of(config):
    return [it for it in as_list(config.get("write_files")) if isinstance(it, dict)]


def path_of(file):
    return os.path.abspath(str(file.get("path")))


def as_list(value):
    return value if isinstance(value, list) else []
