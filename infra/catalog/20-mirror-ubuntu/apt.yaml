#cloud-config
apt:
  # Other architectures are in another archive, and keep the image's default.
  primary:
    - arches: [amd64, i386]
      uri: http://${{ mirror }}/ubuntu
