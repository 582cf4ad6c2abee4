"""A datasource that has nothing but what bootseal-guest has verified."""

import base64

from cloudinit import sources, util

from . import ask_agent


class DataSourceBootseal(sources.DataSource):
    """Asks the broker, once the network is up."""

    dsname = "Bootseal"
    stage = "network"
    network_config = None

    def _get_data(self):
        return self._load(self.stage)

    def _get_subplatform(self):
        return "bootseal-guest"

    def _load(self, stage):
        claims = ask_agent(self, stage)
        if claims is None:
            return False
        self.metadata = util.load_yaml(claims["meta-data"])
        self.network_config = util.load_yaml(claims["network-config"])
        self.userdata_raw = base64.b64decode(claims["user-data"] or "")
        self.vendordata_raw = claims["vendor-data"]
        return True


class DataSourceBootsealLocal(DataSourceBootseal):
    """Starts a reboot from the kept reply. With no datasource this early, cloud-init would revert to DHCP."""

    stage = "local"

    def setup(self, is_new_instance):
        self._load("network")


def get_datasource_list(depends):
    local = (DataSourceBootsealLocal, (sources.DEP_FILESYSTEM,))
    network = (DataSourceBootseal, (sources.DEP_FILESYSTEM, sources.DEP_NETWORK))
    return sources.list_from_depends(depends, [local, network])
