name: benchmatrix
version: ${VERSION}
version_schema: none
arch: ${ARCH}
maintainer: The benchmatrix project
section: net
priority: optional
suggests: [openssh-client]
description: |
  benchmarks a web server over a matrix of loads
  It runs the matrix of requests, concurrency and file size that one HCL file
  declares, names what limits each cell, and writes tables that can be compared
  between tuning changes.
contents:
  - src: usr
    dst: /usr
    type: tree
