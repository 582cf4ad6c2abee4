description: The package mirror of each region. RHEL itself gets its packages by subscription.
match:
  os: [almalinux, rocky]
  release: ">=8"
each: region
