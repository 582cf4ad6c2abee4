description: The package mirror in eu-west
match:
  os: debian
  labels: { region: eu-west }
