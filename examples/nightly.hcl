# A nightly check that is silent until something fails or gets slower:
#
#   benchmatrix run examples/nightly.hcl --quiet --baseline results/nightly
#
# With no base_url, this measures the built-in server. To measure your own, give
# it the two files with "benchmatrix fixtures", and add --base-url to the run.
# docs/nightly.md has a crontab line, a systemd timer and a CI job.

variable "duration" {
  default = "5s"
}

variable "cooldown" {
  default = "2s"
}

target "small" { size = "1.5kB" }
target "medium" { size = "140kB" }

matrix "nightly" {
  # By duration, the run takes as long on a bad night as on a good one.
  duration    = var.duration
  concurrency = [1, 10, 100]
  cooldown    = var.cooldown

  # The repeats show how noisy each cell is.
  repeats = 5

  # A fixed ceiling catches a slow decline, which each night's baseline follows.
  check "responsive" {
    when      = cell.concurrency <= 10
    condition = result.p99_ms < 500
  }
}
