# How does latency grow with the traffic that is offered?
#
#   benchmatrix run examples/rate.hcl
#   benchmatrix run examples/rate.hcl --var duration=60s --var rates=1000,5000,20000
#
# With no base_url, this measures the built-in server. To measure your own, give
# it the file with "benchmatrix fixtures", and add --base-url to the run.

variable "duration" {
  default = "2s"
}

variable "rates" {
  description = "Requests per second, in total."
  default     = [100, 1000, 5000]
}

target "small" { size = "1.5kB" }

matrix "rate" {
  duration = var.duration
  rate     = var.rates

  # The most that may be in flight. A request that finds them all busy waits,
  # and that wait is part of its latency.
  concurrency = 200

  check "fast" {
    condition = result.p99_ms < 500
  }
}
