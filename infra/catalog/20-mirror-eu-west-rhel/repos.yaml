## template: jinja
#cloud-config
# dnf takes a package from the repository that costs least; the image's own cost 1000.
yum_repos:
{% for repo in ["BaseOS", "AppStream"] %}
  platform-{{ repo | lower }}:
    name: {{ repo }} in eu-west
    baseurl: http://mirror.eu-west.example.com/{{ v1.distro }}/$releasever/{{ repo }}/$basearch/os/
    cost: 100
    gpgcheck: true
    gpgkey: file:///etc/pki/rpm-gpg/RPM-GPG-KEY-{{ "Rocky" if v1.distro == "rocky" else "AlmaLinux" }}-$releasever
    skip_if_unavailable: true
{% endfor %}
