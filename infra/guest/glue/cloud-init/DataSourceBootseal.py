"""A datasource that has nothing but what bootseal-guest has verified."""

import base64
import contextlib
from pathlib import Path

from cloudinit import sources, util

from . import ask_agent, refuse, sync


class DataSourceBootseal(sources.DataSource):
    """Asks the broker, once the network is up."""

    dsname = "Bootseal"
    stage = "network"
    network_config = None
    access = None

    def _get_data(self):
        return self._load(self.stage)

    def _get_subplatform(self):
        return "bootseal-guest"

    def activate(self, cfg, is_new_instance):
        sync.record_first_boot(self, cfg)

    def _load(self, stage):
        claims = ask_agent(self, stage)
        if claims is None:
            return False
        self.metadata = util.load_yaml(claims["meta-data"])
        self.network_config = util.load_yaml(claims["network-config"])
        self.userdata_raw = base64.b64decode(claims["user-data"] or "")
        self.vendordata_raw = claims["vendor-data"]
        self.access = claims.get("access")
        return True


class DataSourceBootsealLocal(DataSourceBootseal):
    """Starts a reboot from the reply that the agent kept, before the network is up.

    With no datasource at this stage, cloud-init would revert the network settings to DHCP.
    """

    stage = "local"

    def _get_data(self):
        with contextlib.suppress(RuntimeError):
            if self._load("local"):
                return True
        return self._hold_place()

    def _hold_place(self):
        """Names the instance that the disk holds, when the agent has no kept reply.

        cloud-init then leaves the network settings alone. It is given nothing to apply, so setup()
        must still get verified data.
        """
        cloud = Path(self.paths.cloud_dir)
        try:
            instance = (cloud / "data/instance-id").read_text().strip()
            provisioner = (cloud / "instances" / instance / "datasource").read_text()
        except OSError:
            return False
        self.metadata = {"instance-id": instance}
        self.network_config = {"config": "disabled"}
        return provisioner.startswith("DataSourceBootseal")

    def setup(self, is_new_instance):
        settled = self.get_instance_id()
        self._load("network")
        if self.get_instance_id() != settled:
            refuse(self, "this VM has become another instance, which the next boot will provision")


def get_datasource_list(depends):
    local = (DataSourceBootsealLocal, (sources.DEP_FILESYSTEM,))
    network = (DataSourceBootseal, (sources.DEP_FILESYSTEM, sources.DEP_NETWORK))
    return sources.list_from_depends(depends, [local, network])
