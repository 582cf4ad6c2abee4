description: The package mirror of each region
match:
  os: debian
each: region
