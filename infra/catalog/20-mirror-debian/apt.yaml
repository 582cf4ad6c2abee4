#cloud-config
apt:
  # Debian's cloud images put these in /etc/apt/mirrors. Its other images keep their sources unless told otherwise.
  preserve_sources_list: false
  primary:
    - arches: [default]
      uri: http://${{ mirror }}/debian
  security:
    - arches: [default]
      uri: http://${{ mirror }}/debian-security
