description: The package mirror of each region
match:
  os: ubuntu
each: region
