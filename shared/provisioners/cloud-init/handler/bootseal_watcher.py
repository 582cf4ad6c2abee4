# Notes each step of a first boot that fails, and whether the platform or the tenant caused that.
# Each failure is saved at once, because a reboot during provisioning loses cloud-init's own list.

# The watcher learns of failures in two ways. As a log handler it sees warnings, in `emit`. As a
# reporting handler it sees each module start and end, in `publish_event`. The `note_*` methods then
# choose the side: a failure is the tenant's if the tenant set anything that could have caused it.

# Lists of keys are strings of words here, since this code is sent in every instance's reply.
import logging
import re
import sys

from bootseal_state import harmless, save
from bootseal_steps import files_of, name_of, path_of
from cloudinit import reporting, util
from cloudinit.config import schema

# These keys and folders say where packages come from.
SOURCES = "apt apt_mirror apt_proxy apt_sources apk_repos yum_repos zypper rh_subscription"
SOURCE_FILE = re.compile(r"/etc/(apk|apt|dnf|yum\.repos\.d|zypp)/")
# These keys hold the list of modules for each stage.
LISTS = "cloud_init_modules cloud_config_modules cloud_final_modules"
# For the modules whose names start with a pattern, these keys can cause a failure too, besides the
# keys that cloud-init's schema lists for the module.
CAUSES = {
    "package|apt|ntp|puppet|salt|ansible|chef|wireguard": SOURCES,
    "ssh|set_passwords|users": "user users groups system_info",
    "update_hostname": "hostname fqdn",
}
# The package module logs each of its failures, but raises only the last, and none if it reboots.
# Each entry has the start of a warning, the step that failed, and other keys that ask for the step.
PACKAGE_STEPS = [
    ("Package update", "package_update", "apt_update apt_upgrade package_upgrade packages"),
    ("Package upgrade", "package_upgrade", "apt_upgrade"),
    ("Fail.* to install packages", "packages", ""),
]


# cc_bootseal_report.py sets `state` to the saved state, and calls `watch`, as each stage starts.
class Watcher(logging.Handler):
    # `module` is the module that is running now. `is_noted` says that `emit` has noted its failure.
    warnings, module = [], ""

    def listen(self):
        logging.getLogger("cloudinit").addHandler(self)

    def watch(self, cfg, cloud):
        self.cfg, self.cloud = cfg, cloud
        # A step that is still marked as running was cut off by a reboot or a power cut.
        if "running" in self.state:
            # The tenant's boothooks, bootcmd and per-* scripts run early enough to cause that.
            is_early = re.search("boothook|per-(boot|instance|once)", str(cloud.get_userdata()))
            step = self.state.pop("running") + " (cut off)"
            self.note(step, is_early or self.tenant_sets("bootcmd"))
        # cloud-init drops its log handlers whenever it sets up logging.
        self.listen()
        reporting.instantiated_handler_registry.unregister_item("bootseal")
        reporting.instantiated_handler_registry.register_item("bootseal", self)

    # Yields the file names of the platform's boothooks and templates that failed. cloud-init raises
    # no error for those, and only names them in a warning.
    def failed_parts(self):
        for before, warning in zip(["", *self.warnings], self.warnings):
            # A template that renders to no settings has not failed. But cloud-init also calls
            # broken YAML empty, just after a warning that it could not load it.
            if "empty cloud config" not in warning or before.startswith("Failed loading yaml"):
                yield from re.findall(r"bootseal-\d+-[\w.-]+", warning)[:1]

    # Python's logging calls this with each of cloud-init's warnings and errors.
    @harmless
    def emit(self, record):
        self.warnings.append(record.getMessage())
        for pattern, step, keys in PACKAGE_STEPS:
            if "package" in self.module and re.match(pattern, self.warnings[-1]):
                self.is_noted = True
                if self.module == "bootseal_packages":
                    self.note_list("packages")
                else:
                    self.note(step, self.tenant_sets(SOURCES, step, keys))

    # cloud-init calls this as each module starts and ends, with any exception still in flight.
    @harmless
    def publish_event(self, event):
        module, error = name_of(event.name.partition("/config-")[2]), sys.exc_info()[1]
        # A signal to stop raises SystemExit, and leaves the step unfinished.
        if module in ["", "bootseal_report"] or isinstance(error, SystemExit):
            return
        # A report names the platform's steps without their prefix. scripts_vendor runs its scripts.
        step = "scripts" if module == "scripts_vendor" else module.replace("bootseal_", "")
        if event.event_type == "start":
            self.module, self.is_noted = module, False
            if self.must_finish(module):
                self.state["running"] = step
                save(self.state)
            return
        self.module = ""
        if event.result == "FAIL" and not self.is_noted:
            self.note_module(module, step, error)
        if self.state.pop("running", None):
            save(self.state)

    # Says whether being cut off is a failure of this module. It is for the platform's once-only
    # steps, which never run again, unless the package module was asked to reboot.
    def must_finish(self, module):
        if module == "bootseal_packages":
            return not any(self.cfg.get(it + "_reboot_if_required") for it in ["package", "apt"])
        if module == "scripts_vendor":
            return self.state["has_scripts"]
        return module.startswith("bootseal_") and module != "bootseal_bootcmd"

    # A module that runs a folder of scripts names those that failed in its error.
    def note_module(self, module, step, error):
        scripts = re.match(r"Runparts: \d+ failures \((.*)\) in", str(error))
        if scripts:
            for script in scripts.group(1).split(","):
                self.note_script(step, script)
        elif module.startswith("bootseal_"):
            self.note_list(step)
        else:
            # A stock module runs both sides' settings. If the schema lists no keys for it, a tenant
            # can still have broken it through the lists of modules.
            keys = schema.get_schema().get("$defs", {}).get("cc_" + module, {}).get("properties")
            more = [CAUSES[it] for it in CAUSES if re.match(it, module)]
            own = module.replace("_deferred", "")
            self.note(step, self.tenant_sets(own, *(keys or [LISTS]), *more))

    # Notes the failure of one of the platform's own lists, such as its packages or its runcmd.
    def note_list(self, step):
        broken = {it for side, it in self.state["failures"] if side == "tenant"}
        is_tenants = False
        if step == "packages":
            # One package that is half installed fails every later installation.
            is_tenants = self.tenant_sets(SOURCES) or broken & {"packages", "package_upgrade"}
        if step == "write_files_deferred":
            # The files' owners are missing if the tenant broke users_groups. The list may also
            # repeat some of the tenant's files: see yield_to_tenant in bootseal_steps.py.
            lists = str(self.cfg["cloud_final_modules"])
            is_shared = any(str(it) in lists for it in files_of(self.tenant()))
            is_tenants = is_shared or "users_groups" in broken
        self.note(step, is_tenants)

    def note_script(self, step, script):
        if step == "scripts":
            # The tenant's vendor_data.prefix is a command that runs each of the platform's scripts.
            is_prefixed = util.get_cfg_by_path(self.tenant(), ["vendor_data", "prefix"])
            self.note(self.state["names"].get(script, script), is_prefixed)
        elif step == "scripts_user":
            # The runcmd of an overridable layer runs as if it were the tenant's.
            self.note(script, script != "runcmd" or self.tenant_sets("runcmd"))
        else:
            # The step scripts_per_boot runs the folder per-boot, and so on. A script there is the
            # tenant's if there is user-data, and the vendor-data does not name the script's path.
            path, source = step[8:].replace("_", "-") + "/" + script, self.cloud.datasource
            self.note(path, source.userdata_raw and path not in str(source.vendordata_raw))

    def tenant(self):
        return util.read_conf(self.cloud.paths.get_ipath("cloud_config"))

    # Says whether the tenant's cloud-config has any of these keys. An argument may hold several.
    def tenant_sets(self, *keys):
        tenant = self.tenant()
        # A file among the package manager's settings counts as one of the keys for its sources.
        if any(SOURCE_FILE.match(path_of(it)) for it in files_of(tenant)):
            tenant["apt"] = {}
        return not set(" ".join(keys).split()).isdisjoint(tenant)

    def note(self, step, is_tenants):
        self.state["failures"].append(["tenant" if is_tenants else "platform", step])
        save(self.state)


WATCHER = Watcher(logging.WARNING)
WATCHER.listen()
