## template: jinja
#cloud-config
# From release 9 on, the name of the signing key ends in the release's number.
{% set major = v1.distro_version.split(".")[0] %}
{% if v1.distro == "rocky" %}
{% set key = "rockyofficial" if major == "8" else "Rocky-" ~ major %}
{% else %}
{% set key = "AlmaLinux" if major == "8" else "AlmaLinux-" ~ major %}
{% endif %}
# dnf takes a package from the repository that costs least; the image's own cost 1000.
yum_repos:
{% for repo in ["BaseOS", "AppStream"] %}
  platform-{{ repo | lower }}:
    name: {{ repo }} in ${{ region }}
    baseurl: http://${{ mirror }}/{{ v1.distro }}/$releasever/{{ repo }}/$basearch/os/
    cost: 100
    gpgcheck: true
    gpgkey: file:///etc/pki/rpm-gpg/RPM-GPG-KEY-{{ key }}
    skip_if_unavailable: true
{% endfor %}
