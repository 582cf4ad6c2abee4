# The images on offer. check, diff, report and doctor go through this list.
# ids are your cloud's own image ids, which OpenStack sends in place of an OS name.
- { name: ubuntu-22.04, os: ubuntu, release: 22.04, arch: x86_64 }
- { name: ubuntu-24.04, os: ubuntu, release: 24.04, arch: x86_64 }
- { name: debian-12, os: debian, release: 12, arch: x86_64 }
- { name: debian-13, os: debian, release: 13, arch: x86_64 }
- { name: almalinux-9, os: almalinux, release: 9.6, arch: x86_64 }
- { name: rocky-9, os: rocky, release: 9.6, arch: x86_64 }
- { name: rhel-9, os: rhel, release: 9.6, arch: x86_64 }
- { name: fedora-coreos, os: fedora, variant: coreos, release: 43, arch: x86_64 }
- { name: flatcar, os: flatcar, release: 4459.2.0, arch: x86_64 }
