description: The package mirror in eu-west
match:
  os: ubuntu
  labels: { region: eu-west }
