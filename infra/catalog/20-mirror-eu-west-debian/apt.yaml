#cloud-config
apt:
  # Debian's images keep their own sources unless told otherwise.
  preserve_sources_list: false
  primary:
    - arches: [default]
      uri: http://mirror.eu-west.example.com/debian
  security:
    - arches: [default]
      uri: http://mirror.eu-west.example.com/debian-security
