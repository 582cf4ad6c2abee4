description: A login prompt on the first serial port
match:
  arch: x86_64
