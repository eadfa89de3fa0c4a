# Three file sizes at three levels of concurrency, in a few seconds:
#
#   benchmatrix run examples/quickstart.hcl
#
# With no base_url, this measures the built-in server. To measure your own, give
# it the three files with "benchmatrix fixtures", and add --base-url to the run.

target "small" { size = "1.5kB" }
target "medium" { size = "140kB" }
target "large" { size = "670kB" }

matrix "quickstart" {
  requests    = 2000
  concurrency = [1, 10, 100]
  cooldown    = "250ms"
}
