"""Tells `bootseal-guest sync` which accounts cloud-init gives the record's keys and password to."""

import copy
import json
import logging
from pathlib import Path

from cloudinit import atomic_helper, helpers, ssh_util, util
from cloudinit.distros import ug_util

LOG = logging.getLogger(__name__)
SETTINGS = Path("/etc/bootseal/guest.json")
MANAGED = "/var/lib/bootseal/managed.json"


def record_first_boot(source, base_config):
    # Once cloud-init's ssh module has run, no later boot of this instance installs a key.
    has_run = Path(source.paths.get_ipath_cur("sem"), "config_ssh").exists()
    if has_run or not source.access or "syncEvery" not in json.loads(SETTINGS.read_text()):
        return
    try:
        atomic_helper.write_json(MANAGED, managed_by(source, base_config), mode=0o600)
    except Exception as error:
        # A tenant's malformed list of users must not stop the rest of the boot.
        LOG.warning("this instance will not sync its SSH keys (%s)", type(error).__name__)


def managed_by(source, base_config):
    config = copy.deepcopy(helpers.ConfigMerger(source.paths, source, base_cfg=base_config).cfg)
    users, _ = ug_util.normalize_users_groups(config, source.distro)
    default = next((name for name, user in users.items() if user.get("default")), None)
    admin = source.access.get("admin", {})
    # Bootseal's part handler sets this key when it makes the admin. A tenant can opt out of that.
    has_admin = bool(admin) and "user" in source.get_config_obj()

    # These follow cloud-init's ssh module, which also gives root the keys, by default to no effect.
    options = {}
    if takes_keys(config):
        options = {**({default: ""} if default else {}), "root": root_options(config, default)}
    if has_admin and takes_keys(util.read_conf(source.paths.get_ipath_cur("cloud_config"))):
        options.setdefault(admin["name"], "")

    def own_keys(name):
        shared = keys_in(config) if name in (default, "root") else []
        return shared + keys_in(users.get(name, {}))

    return {
        "instance": source.get_instance_id(),
        "accounts": [
            {"name": name, "options": it, "firstKeys": source.access["sshKeys"], "ownKeys": own_keys(name)}
            for name, it in options.items()
        ],
        "passwordUser": admin["name"] if has_admin else None if admin else default,
        "passwordHash": admin.get("passwordHash"),
    }


def takes_keys(config):
    return util.get_cfg_option_bool(config, "allow_public_ssh_keys", True)


def root_options(config, default):
    if not util.get_cfg_option_bool(config, "disable_root", True):
        return ""
    options = util.get_cfg_option_str(config, "disable_root_opts", ssh_util.DISABLE_USER_OPTS)
    return options.replace("$USER", default or "NONE").replace("$DISABLE_USER", "root")


def keys_in(config):
    keys = config.get("ssh_authorized_keys")
    return [key for key in (keys if isinstance(keys, list) else [keys]) if isinstance(key, str)]
