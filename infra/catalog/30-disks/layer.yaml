description: Stable names and a longer timeout for paravirtual disks
