# How many users, at 4 s of think time and 8 connections each, before pages take
# over 2 s? The defaults give a quick look, and the second line asks in earnest:
#
#   benchmatrix run examples/capacity.hcl
#   benchmatrix run examples/capacity.hcl --var think=4s --var duration=30s --var most=10000
#
# With no base_url, this measures the built-in server. Add --base-url to measure
# your own, and put one of its pages in the target.

variable "think" {
  default = "250ms"
}

variable "duration" {
  description = "Of each probe. Make it several times the think time."
  default     = "1s"
}

variable "most" {
  description = "The most users to try."
  default     = 100
}

target "page" {
  url    = "/index.html"
  size   = "30kB"
  assets = concat(["/site.css", "/site.js"], formatlist("/images/%d.png", range(10)))
}

matrix "capacity" {
  duration             = var.duration
  think                = var.think
  connections_per_user = 8
  timeout              = "10s"

  search "concurrency" {
    from = 10
    to   = var.most
    goal = result.p99_ms < 2000
  }
}
