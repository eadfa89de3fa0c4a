# The run in format-1/ came from these blocks, under "ulimit -n 256". Its report.html
# was removed, and its host name and kernel release replaced.

variable "requests" { default = 20 }

target "small" { size = "1.5kB" }

matrix "sweep" {
  axis "mode" { values = ["a", "b"] }

  requests    = var.requests
  concurrency = 2
  repeats     = 2
  cooldown    = "10ms"

  check "mode" {
    when      = axis.mode == "b"
    condition = result.ok > 100
  }
}

matrix "wide" {
  requests    = 1000
  concurrency = 1000
}

matrix "soak" {
  duration    = "300ms"
  interval    = "100ms"
  rate        = 50
  concurrency = 2
  cooldown    = "10ms"
}

matrix "capacity" {
  requests = 10
  cooldown = "10ms"

  search "concurrency" {
    from = 1
    to   = 4
    goal = cell.concurrency <= 2
  }
}
