# Release 1 ran this file into out/, and was killed with SIGKILL in the second cell of "last".
# Its server answered with one byte, /missing with 404, and /slow/b far more slowly than the rest.
# The host name and the kernel release in run.json were replaced. Do not write the sample anew.

target "found" {}
target "missing" {}
target "limited" {}
target "unlimited" {}
target "slow" { url = "/slow/${axis.side}" }
target "even" { url = "/even/${axis.side}" }
target "last" {}

matrix "status" {
  targets     = ["found", "missing"]
  requests    = 4
  concurrency = 1
  repeats     = 2
  cooldown    = "0s"
}

matrix "capacity" {
  targets  = ["limited", "unlimited"]
  requests = 10
  cooldown = "0s"

  search "concurrency" {
    from = 1
    to   = 4
    goal = cell.target == "unlimited" || cell.concurrency <= 2
  }
}

matrix "sides" {
  axis "side" { values = ["a", "b"] }

  targets     = ["slow", "even"]
  requests    = 1
  concurrency = 1
  repeats     = 5
  cooldown    = "0s"
  compare     = "side"
}

matrix "last" {
  targets     = ["last"]
  requests    = [2, 3]
  concurrency = 1
  cooldown    = "0s"
}
