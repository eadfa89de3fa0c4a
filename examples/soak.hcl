# Does the server slow down or leak under hours of steady traffic?
#
#   benchmatrix run examples/soak.hcl --var duration=6h --var interval=1m
#   benchmatrix report results/soak/latest --view intervals
#
# Without the variables it takes 10 s. With no base_url, this measures the
# built-in server. To measure your own, give it the file with
# "benchmatrix fixtures", and add --base-url to the run.

variable "duration" {
  default = "10s"
}

variable "interval" {
  description = "The length of a window. Each is saved as it ends."
  default     = "1s"
}

variable "rate" {
  default = 500
}

target "medium" { size = "140kB" }

matrix "soak" {
  duration = var.duration
  interval = var.interval

  # At a fixed rate every window does the same work, so latencies compare.
  rate        = var.rate
  concurrency = 100

  # One lost request in hours is no reason to fail the cell.
  max_error_pct = 0.01
}
