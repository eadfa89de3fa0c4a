# 30 pairs of concurrency and requests on three file sizes: 90 cells and 996,357
# requests, each on a connection of its own, as plain ab sends them.
#
#   benchmatrix fixtures examples/full.hcl /var/www/html
#   benchmatrix run examples/full.hcl --base-url http://127.0.0.1

target "small" { size = "1.5kB" }
target "medium" { size = "140kB" }
target "large" { size = "670kB" }

matrix "full" {
  keepalive = false
  cooldown  = "1s"

  load {
    concurrency = 10
    requests    = [10, 100, 1000, 5000, 10000, 100000]
  }

  load {
    concurrency = 150
    requests    = [150, 500, 1500, 5000]
  }

  load {
    concurrency = 250
    requests    = [250, 500, 2500, 5000]
  }

  load {
    concurrency = 300
    requests    = 300
  }

  load {
    concurrency = 500
    requests    = [500, 1000, 5000]
  }

  load {
    concurrency = 1000
    requests    = [1000, 10000]
  }

  # One request a connection, on either side of the common limit of 1,024 open files.
  load {
    concurrency = 1010
    requests    = 1010
  }

  load {
    concurrency = 1024
    requests    = 1024
  }

  load {
    concurrency = 1025
    requests    = 1025
  }

  load {
    concurrency = 1250
    requests    = 1250
  }

  load {
    concurrency = 1500
    requests    = 1500
  }

  load {
    concurrency = 2000
    requests    = [2000, 20000]
  }

  load {
    concurrency = 5000
    requests    = [5000, 50000]
  }

  load {
    concurrency = 10000
    requests    = 100000
  }
}
