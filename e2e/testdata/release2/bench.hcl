# Release 2 ran this file into out/, and was interrupted in the second round of "last".
# Its server answered with one byte. The machine's name, its kernel and the port were replaced.
# Do not write the sample anew.

target "visit" {
  step "login" {
    once = true
    url  = "/login"

    capture "token" { regex = "(x)" }
  }

  step "list" { url = "/list?token=${captured.token}" }
  step "item" { url = "/item?n=${each.n}" }
}

target "log" {
  replay {
    file  = "access.log"
    speed = 20
  }
}

target "streams" {}
target "limited" {}
target "last" {}

matrix "steps" {
  targets     = ["visit"]
  requests    = 4
  concurrency = 1
  repeats     = 2
  cooldown    = "0s"
}

matrix "streams" {
  targets     = ["streams"]
  protocol    = "h2"
  requests    = 8
  concurrency = 1
  streams     = [1, 4]
  repeats     = 2
  cooldown    = "0s"
}

matrix "capacity" {
  targets  = ["limited"]
  requests = 10
  cooldown = "0s"

  search "concurrency" {
    from = 1
    to   = 4
    goal = result.ok >= 10 && cell.concurrency <= 2
  }
}

matrix "replay" {
  targets     = ["log"]
  concurrency = 2
  repeats     = 2
  cooldown    = "0s"
}

matrix "last" {
  targets     = ["last"]
  requests    = 2
  concurrency = 1
  repeats     = 2
  cooldown    = "0s"
}
