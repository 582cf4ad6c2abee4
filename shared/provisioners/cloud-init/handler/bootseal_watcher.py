# Notes each step that fails, and whose it is. It writes them down at once, because a reboot in the
# middle of provisioning takes cloud-init's own list of errors with it.
import logging
import re
import sys

from bootseal_state import harmless, save
from bootseal_steps import files_of, name_of, path_of
from cloudinit import reporting, util
from cloudinit.config import schema

SOURCES = "apt apt_mirror apt_proxy apt_sources apk_repos yum_repos zypper rh_subscription"
SOURCE_FILE = re.compile(r"/etc/(apk|apt|dnf|yum\.repos\.d|zypp)/")
LISTS = "cloud_init_modules cloud_config_modules cloud_final_modules"
# The tenant's keys that can fail a module, besides those that cloud-init's schema lists for it.
CAUSES = {
    "package|apt|ntp|puppet|salt|ansible|chef|wireguard": SOURCES,
    "ssh|set_passwords|users": "user users groups system_info",
    "update_hostname": "hostname fqdn",
}
# The package module logs each of its failures, but raises only the last, and none if it reboots.
PACKAGE_STEPS = [
    ("Package update", "package_update", "apt_update apt_upgrade package_upgrade packages"),
    ("Package upgrade", "package_upgrade", "apt_upgrade"),
    ("Fail.* to install packages", "packages", ""),
]


class Watcher(logging.Handler):
    warnings, module = [], ""

    def listen(self):
        logging.getLogger("cloudinit").addHandler(self)

    def watch(self, cfg, cloud):
        self.cfg, self.cloud = cfg, cloud
        if "running" in self.state:
            # These commands of the tenant's come early enough to have asked for the reboot.
            is_early = re.search("boothook|per-(boot|instance|once)", str(cloud.get_userdata()))
            step = self.state.pop("running") + " (cut off)"
            self.note(step, is_early or self.tenant_sets("bootcmd"))
        # cloud-init drops its log handlers whenever it sets up logging.
        self.listen()
        reporting.instantiated_handler_registry.unregister_item("bootseal")
        reporting.instantiated_handler_registry.register_item("bootseal", self)

    # cloud-init only warns of a boothook or a template that fails, and names the part as it does.
    def failed_parts(self):
        for before, warning in zip(["", *self.warnings], self.warnings):
            # A template may render to no settings. Broken YAML is "empty" too, after a warning.
            if "empty cloud config" not in warning or before.startswith("Failed loading yaml"):
                yield from re.findall(r"bootseal-\d+-[\w.-]+", warning)[:1]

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

    # A once-only step that is cut off never runs again. Only the package module may reboot.
    def must_finish(self, module):
        if module == "bootseal_packages":
            return not any(self.cfg.get(it + "_reboot_if_required") for it in ["package", "apt"])
        if module == "scripts_vendor":
            return self.state["has_scripts"]
        return module.startswith("bootseal_") and module != "bootseal_bootcmd"

    def note_module(self, module, step, error):
        scripts = re.match(r"Runparts: \d+ failures \((.*)\) in", str(error))
        if scripts:
            for script in scripts.group(1).split(","):
                self.note_script(step, script)
        elif module.startswith("bootseal_"):
            self.note_list(step)
        else:
            keys = schema.get_schema().get("$defs", {}).get("cc_" + module, {}).get("properties")
            more = [CAUSES[it] for it in CAUSES if re.match(it, module)]
            own = module.replace("_deferred", "")
            self.note(step, self.tenant_sets(own, *(keys or [LISTS]), *more))

    def note_list(self, step):
        theirs = {it for side, it in self.state["failures"] if side == "tenant"}
        is_tenants = False
        if step == "packages":
            # One package that is half installed fails every later installation.
            is_tenants = self.tenant_sets(SOURCES) or theirs & {"packages", "package_upgrade"}
        if step == "write_files_deferred":
            # This list needs its owners, and may have been given files of the tenant's to repeat.
            lists = str(self.cfg["cloud_final_modules"])
            is_shared = any(str(it) in lists for it in files_of(self.tenant()))
            is_tenants = is_shared or "users_groups" in theirs
        self.note(step, is_tenants)

    def note_script(self, step, script):
        if step == "scripts":
            is_prefixed = util.get_cfg_by_path(self.tenant(), ["vendor_data", "prefix"])
            self.note(self.state["names"].get(script, script), is_prefixed)
        elif step == "scripts_user":
            # The runcmd of an overridable layer runs as if it were the tenant's.
            self.note(script, script != "runcmd" or self.tenant_sets("runcmd"))
        else:
            # Either side, or the image, may have put a script in per-boot or a folder like it.
            path, source = step[8:].replace("_", "-") + "/" + script, self.cloud.datasource
            self.note(path, source.userdata_raw and path not in str(source.vendordata_raw))

    def tenant(self):
        return util.read_conf(self.cloud.paths.get_ipath("cloud_config"))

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
