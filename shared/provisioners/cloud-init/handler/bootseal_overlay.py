# Works out what to lay over cloud-init's merged configuration, and has every stage use it.
import copy
import functools
import os
import site

import bootseal_steps
from cloudinit import helpers, util


# cloud-init pickles its datasource for the later stages. This lets them import our modules.
class OnPath(str):
    def __reduce__(self):
        return site.addsitedir, (str(self),)


def apply(cloud, folder):
    source = cloud.datasource
    # A datasource that was restored from the cache still has the last boot's overlay.
    vars(source).pop("get_config_obj", None)
    merged = helpers.ConfigMerger(cloud.paths, source, base_cfg=cloud.cfg).cfg
    tenant = util.read_conf(cloud.paths.get_ipath("cloud_config"))
    # An image in beside mode may add its vendor-data to a seed's, which has all of that and more.
    plans = (os.path.join(folder, it) for it in ["bootseal_instance.yaml", "bootseal_plan.yaml"])
    plan = util.read_conf(next(filter(os.path.exists, plans)))
    if is_turned_off(source, merged):
        plan["steps"] = {}
        plan.pop("identity", None)
    # The overlay takes the place of the datasource's own configuration, so it must repeat that.
    overlay = {key: merged[key] for key in source.get_config_obj() or {} if key in merged}
    if "identity" in plan:
        import bootseal_identity

        overlay.update(bootseal_identity.settle(plan, tenant, cloud))
    overlay.update(bootseal_steps.schedule(plan, tenant, merged, folder))
    if "parts" in plan:
        import cc_bootseal_report

        middle = bootseal_steps.stock_entries(merged.get("cloud_config_modules"))
        lists = {**overlay, "cloud_config_modules": middle}
        overlay.update(cc_bootseal_report.schedule(plan, cloud, lists, folder) or {})
    # A datasource's configuration normally yields to the tenant's. This has it replace theirs.
    overlay["merge_how"] = "dict(replace)"
    source.get_config_obj = functools.partial(copy.deepcopy, overlay)
    source.bootseal_path = OnPath(folder)


# A tenant who refuses the vendor's cloud-config has refused the steps that were written as one.
def is_turned_off(source, merged):
    is_second = "text/x-bootseal" in str(getattr(source, "vendordata2_raw", ""))
    settings = merged["vendor_data2" if is_second else "vendor_data"]
    return "text/cloud-config" in (settings.get("disabled_handlers") or [])
