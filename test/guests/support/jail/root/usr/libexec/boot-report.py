"""Prints, as JSON, what cloud-init made of its datasource during this boot."""

import hashlib
import json
import re
from pathlib import Path

from cloudinit import helpers, sources, stages, version

INSTANCE = Path("/var/lib/cloud/instance")
STAGES = ("init-local", "init", "modules-config", "modules-final")


def read(path):
    return path.read_bytes() if path.exists() else b""


def stage_errors():
    status = json.loads(read(Path("/run/cloud-init/status.json")) or '{"v1": {}}')["v1"]
    return [error for stage in STAGES for error in status.get(stage, {}).get("errors", [])]


def instance_facts():
    datasource = sources.pkl_load(str(INSTANCE / "obj.pkl"))
    if datasource is None:
        return {}
    init = stages.Init()
    user_data = INSTANCE / "user-data.txt"
    return {
        "datasource": datasource.dsname,
        "instanceId": datasource.get_instance_id(),
        "hostname": datasource.metadata.get("local-hostname"),
        "publicKeys": datasource.get_public_ssh_keys(),
        "networkConfig": datasource.network_config,
        "userDataSha256": hashlib.sha256(read(user_data)).hexdigest() if user_data.exists() else None,
        "cloudConfig": helpers.ConfigMerger(paths=init.paths).cfg,
        "effectiveConfig": helpers.ConfigMerger(init.paths, datasource, base_cfg=init.cfg).cfg,
    }


log = read(Path("/var/log/cloud-init.log")).decode(errors="replace")
report = {
    "version": version.version_string(),
    "errors": stage_errors(),
    "warnings": re.findall(r"\[(?:WARNING|ERROR|CRITICAL)\]: (.*)", log),
    "log": log,
    **instance_facts(),
}
print(json.dumps(report, default=repr))
