description: The package mirror in eu-west. RHEL itself gets its packages by subscription.
match:
  os: [almalinux, rocky]
  release: ">=8"
  labels: { region: eu-west }
