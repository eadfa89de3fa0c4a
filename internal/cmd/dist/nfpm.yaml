name: benchmatrix
version: ${VERSION}
version_schema: none
arch: ${ARCH}
maintainer: ${MAINTAINER}
section: net
priority: optional
description: |
  benchmarks a web server over a matrix of loads
  It runs the matrix of requests, concurrency and file size that one HCL file
  declares, names what limits each cell, and writes tables that can be compared
  between tuning changes.
rpm:
  # The default is the name of the machine, and the same commit is to give the same bytes.
  buildhost: localhost
overrides:
  deb:
    suggests: [openssh-client]
  rpm:
    suggests: [openssh-clients]
contents:
  - src: usr
    dst: /usr
    type: tree
    packager: deb
  # A tree would make the .rpm own folders that belong to other packages.
  - src: usr/bin/benchmatrix
    dst: /usr/bin/benchmatrix
    packager: rpm
  - src: usr/share/doc/benchmatrix
    dst: /usr/share/doc/benchmatrix
    type: tree
    packager: rpm
  - src: usr/share/man/man1/
    dst: /usr/share/man/man1/
    packager: rpm
  - src: usr/share/{bash-completion,fish,zsh}/**
    dst: /usr/share
    packager: rpm
