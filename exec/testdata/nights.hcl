# The made-up tables in nights/ have the cells of this file.
target "page" { size = "1.5kB" }

matrix "nightly" {
  requests    = 1000
  concurrency = 10
  keepalive   = [false, true]
  repeats     = 5
  compare     = "keepalive"
}
