description: Time servers for chrony on Fedora CoreOS and RHEL CoreOS
match:
  variant: coreos
