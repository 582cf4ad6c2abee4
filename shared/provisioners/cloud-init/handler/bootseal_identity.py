# Keeps the platform's accounts and the tenant's apart, where cloud-init would merge them by key.
# Each function returns the keys to lay over the merged configuration.
import re

from bootseal_steps import as_list, files_of, path_of
from cloudinit import settings, util
from cloudinit.config import cc_write_files

# At the top level, these open the default user's account. The values are those that open nothing.
LOGINS = {"password": "", "ssh_authorized_keys": [], "ssh_import_id": []}
PASSWORD = re.compile("(?!lock).*passwd")
KEYS = re.compile("ssh.(authorized|import)")
SSHD_FILE = re.compile(r"/etc/ssh/sshd_config(\.d/[^/]*\.conf)?$")


# Returns the whole overlay for accounts and host names. It may also add a step to the plan, which
# makes the platform's account where cloud-init's own module would not.
def settle(plan, tenant, cloud):
    names = ["vendor2_cloud_config", "vendor_cloud_config"]
    platform = util.mergemanydict([util.read_conf(cloud.paths.get_ipath(it)) for it in names])
    identity, overlay = plan["identity"], {}
    if identity.get("is_registered"):
        overlay.update(hostname_of(tenant) or shortened_hostname(cloud))
    if "admin" in identity:
        overlay.update(without_logins(platform, identity["admin"]["user"]["name"], tenant))
        overlay.update(with_admin(identity["admin"], plan["steps"], tenant, cloud))
        overlay.update(password_login_of(tenant))
    else:
        overlay.update(without_admin(platform, plan["steps"], tenant, cloud))
    return overlay


# Some distributions use the fqdn and some the hostname, so the tenant must decide both.
def hostname_of(tenant):
    fqdn = tenant.get("fqdn") or tenant.get("hostname")
    if not isinstance(fqdn, str):
        return {}
    hostname = tenant.get("fqdn") and tenant.get("hostname")
    return {"fqdn": fqdn, "hostname": hostname or fqdn.split(".")[0]}


# The kernel holds 64 characters. A distribution that does not prefer the fqdn is safe already.
def shortened_hostname(cloud):
    name = cloud.datasource.metadata.get("local-hostname") or ""
    is_too_long = len(name) > 64 and getattr(cloud.distro, "prefer_fqdn", True)
    return {"fqdn": name.split(".")[0]} if is_too_long else {}


# The admin is the default user, unless the tenant names a default user of their own.
def with_admin(admin, steps, tenant, cloud):
    user, theirs = admin["user"], default_user_named_by(tenant)
    keys = cloud.get_public_ssh_keys() if tenant.get("allow_public_ssh_keys", True) else []
    keys = [*keys, *as_list(admin.get("ssh_authorized_keys"))]
    keys += as_list(user.get("ssh_authorized_keys"))
    steps["admin"] = account_step({**user, "ssh_authorized_keys": keys}, cloud)
    if theirs.get("name", user["name"]) != user["name"]:
        # Unlocking root for a root admin must not let the tenant's keys in.
        root = {"disable_root": tenant.get("disable_root", True)} if user["name"] == "root" else {}
        return {"user": theirs, "allow_public_ssh_keys": False, **root}

    steps["admin"]["unless"] = "users_groups"
    for entry in as_list(tenant.get("users")):
        if as_map(entry).get("name") == user["name"]:
            theirs = {**entry, **theirs}
    if omitting(PASSWORD, theirs) != theirs:
        user = omitting(PASSWORD, user)
    own = {key: admin[key] for key in LOGINS if key in admin and key not in tenant}
    return {**own, "user": {**user, **theirs}}


# With no admin, a catalog's default user and the tenant's must still not be merged into one.
def without_admin(platform, steps, tenant, cloud):
    ours, theirs = user_of(platform), default_user_named_by(tenant)
    if "name" in ours and theirs.get("name", ours["name"]) != ours["name"]:
        steps["admin"] = account_step(ours, cloud)
        return {"user": theirs}
    # The cloud's keys go to the default user, whom a catalog's users may leave out.
    if "users" in platform and "users" not in tenant and not ours and cloud.get_public_ssh_keys():
        name = default_user_of(platform).get("name") or stock_user(cloud).get("name")
        return {"user": {"name": name, **theirs}} if name else {}
    return {}


def account_step(user, cloud):
    stock = {key: it for key, it in stock_user(cloud).items() if key in ["groups", "shell"]}
    config = {"users": [{**stock, **user}], "user": None, "groups": []}
    return {"module": "users_groups", "config": config}


# A catalog's keys and passwords were not meant for whoever the admin turns out to be.
def without_logins(platform, admin, tenant):
    def others(entries):
        if isinstance(entries, dict):
            return {name: it for name, it in entries.items() if name not in ["default", admin]}
        return [it for it in as_list(entries) if not opens(it)]

    def opens(entry):
        if isinstance(entry, dict):
            return entry.get("name", "default") in ["default", admin]
        return str(entry).startswith(admin + ":")

    clean = {key: LOGINS[key] for key in LOGINS if key in platform}
    if isinstance(platform.get("users"), (dict, list)):
        clean["users"] = others(platform["users"])
    if isinstance(platform.get("chpasswd"), dict):
        clean["chpasswd"] = dict(platform["chpasswd"])
        for key in {"users", "list"} & set(clean["chpasswd"]):
            entries = clean["chpasswd"][key]
            listed = entries.split() if isinstance(entries, str) else entries
            clean["chpasswd"][key] = others(listed)
    if default_user_of(platform):
        user = omitting(KEYS, omitting(PASSWORD, default_user_of(platform)))
        clean["system_info"] = {**platform["system_info"], "default_user": user}

    changed = {key: it for key, it in clean.items() if it != platform[key]}
    # The image's own logins stand where the catalog's were.
    image = util.read_conf_with_confd(settings.CLOUD_CONFIG) if set(changed) & set(LOGINS) else {}
    changed.update({key: image[key] for key in LOGINS if key in changed and key in image})
    return util.mergemanydict([{key: tenant[key] for key in changed if key in tenant}, changed])


# cloud-init writes ssh_pwauth to a drop-in that outranks most names that a tenant would choose.
def password_login_of(tenant):
    files = [it for it in files_of(tenant) if SSHD_FILE.match(path_of(it))]
    # sshd reads the drop-ins in name order, and then the main file.
    for file in sorted(files, key=lambda it: (".d/" not in path_of(it), path_of(it))):
        try:
            encodings = cc_write_files.canonicalize_extraction(file.get("encoding"))
            text = util.decode_binary(cc_write_files.extract_contents(file["content"], encodings))
            found = re.search(r"(?im)^\s*(match|passwordauthentication)[\s=]+(\w+)", text)
        except Exception:
            # The stock module reports a file that it cannot decode.
            continue
        if found and found.group(1).lower() != "match" and "ssh_pwauth" not in tenant:
            return {"ssh_pwauth": found.group(2).lower() == "yes"}
    return {}


def default_user_named_by(config):
    name = default_user_of(config).get("name")
    return {**({"name": name} if name else {}), **user_of(config)}


def user_of(config):
    user = config.get("user")
    return {"name": user} if user and isinstance(user, str) else as_map(user)


def default_user_of(config):
    return as_map(as_map(config.get("system_info")).get("default_user"))


def stock_user(cloud):
    return as_map(cloud.distro.get_default_user())


def omitting(pattern, user):
    return {key: it for key, it in user.items() if not pattern.match(str(key))}


def as_map(value):
    return value if isinstance(value, dict) else {}
