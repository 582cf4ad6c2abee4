const words = (text: string): string[] => text.trim().split(/\s+/);

/** The older spellings of what is now under `apt`. cloud-init reads them if there is no `apt`. */
export const OLD_APT_KEYS: readonly string[] = words(`
  add_apt_repo_match apt_custom_sources_list apt_ftp_proxy apt_http_proxy apt_https_proxy apt_mirror
  apt_mirror_search apt_mirror_search_dns apt_preserve_sources_list apt_proxy apt_sources`);

/** cloud-init reads these, though its schema leaves them out. */
export const KEYS_BEYOND_SCHEMA: readonly string[] = [
  ...OLD_APT_KEYS,
  ...words(`def_log_file log_basic log_cfgs logcfg manual_cache_clean syslog_fix_perms
    unverified_modules warnings`),
];

/** cloud-init has acted on these by the time that it first reads vendor-data. */
export const IMAGE_KEYS: readonly string[] = words(`
  allow_userdata datasource datasource_list datasource_pkg_list disable_network_activation network`);

const SCHEMA_KEYS = words(`
  allow_public_ssh_keys ansible apk_repos apt apt_pipelining apt_reboot_if_required apt_update apt_upgrade
  authkey_hash autoinstall bootcmd byobu_by_default ca-certs ca_certs chef chpasswd cloud_config_modules
  cloud_final_modules cloud_init_modules create_hostname_file device_aliases disable_ec2_metadata disable_root
  disable_root_opts disk_setup drivers fan final_message fqdn fs_setup groups growpart grub-dpkg grub_dpkg
  hostname keyboard landscape launch-index locale locale_configfile lxd manage_etc_hosts manage_resolv_conf
  mcollective merge_how merge_type migrate mount_default_fields mounts no_ssh_fingerprints ntp output
  package_reboot_if_required package_update package_upgrade packages password phone_home power_state
  prefer_fqdn_over_hostname preserve_hostname puppet random_seed reporting resize_rootfs resolv_conf
  rh_subscription rpi rsyslog runcmd salt_minion snap spacewalk ssh ssh_authorized_keys ssh_deletekeys
  ssh_fp_console_blacklist ssh_genkeytypes ssh_import_id ssh_key_console_blacklist ssh_keys
  ssh_publish_hostkeys ssh_pwauth ssh_quiet_keygen swap system_info timezone ubuntu_advantage ubuntu_pro
  updates user users vendor_data vendor_data2 version wireguard write_files yum_repo_dir yum_repos zypper`);

/** What cloud-init 22 to 26 reads at the top of a cloud-config. */
export const TOP_LEVEL_KEYS: readonly string[] = [
  ...SCHEMA_KEYS,
  ...KEYS_BEYOND_SCHEMA,
  ...IMAGE_KEYS,
];

// cloud-init reads each of these with hyphens too.
const USER_KEYS = words(`
  name create_groups default doas expiredate gecos groups hashed_passwd homedir inactive known lock_passwd
  no_create_home no_log_init no_user_group passwd plain_text_passwd primary_group selinux_user shell snapuser
  ssh_authorized_keys ssh_import_id ssh_redirect_user sudo system uid`).flatMap((key) => [
  key,
  key.replaceAll("_", "-"),
]);

/** The keys one level down, for the modules that providers use most. */
export const MODULE_KEYS: ReadonlyMap<string, readonly string[]> = new Map([
  [
    "apt",
    words(`preserve_sources_list disable_suites primary security add_apt_repo_match debconf_selections
      sources_list conf proxy http_proxy https_proxy ftp_proxy sources`),
  ],
  ["ca_certs", words("remove_defaults remove-defaults trusted")],
  ["chpasswd", words("expire users list")],
  ["fs_setup", words("label filesystem device partition overwrite replace_fs extra_opts cmd")],
  ["growpart", words("mode devices ignore_growroot_disabled")],
  ["ntp", words("pools servers peers allow ntp_client enabled config")],
  ["phone_home", words("url post tries")],
  ["power_state", words("delay mode message timeout condition")],
  ["resolv_conf", words("nameservers searchdomains domain sortlist options")],
  ["swap", words("filename size maxsize")],
  ["user", USER_KEYS],
  ["users", USER_KEYS],
  ["write_files", words("path content source owner permissions encoding append defer")],
]);
