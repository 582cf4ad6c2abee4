"""Bootseal's datasources for cloud-init. Every decision is the agent's."""

import json
import logging

from cloudinit import subp, util

LOG = logging.getLogger(__name__)


def ask_agent(datasource, *stage):
    """Return verified claims, or None if there are none yet. Raise if the agent refuses."""
    try:
        claims, message = subp.subp(["/usr/bin/bootseal-guest", "boot", *stage])
    except subp.ProcessExecutionError as error:
        # Later stages would otherwise run from the cache, and use up their one turn with no data.
        util.del_file(datasource.paths.instance_link)
        LOG.error("%s", error.stderr)
        raise RuntimeError("bootseal-guest gave no verified data") from None
    if message:
        LOG.warning("%s", message.strip())
    return json.loads(claims)
