description: Time servers for systemd-timesyncd on Flatcar
match:
  os: flatcar
