# How many workers does Apache's prefork server need, and what does KeepAlive cost?
#
#   benchmatrix run examples/apache-workers.hcl
#
# This starts an Apache of its own on loopback for each setting, and takes about
# 40 seconds. It needs Debian's apache2 package, and no privileges. Then test a
# larger pool, as docs/apache.md does:
#
#   benchmatrix run examples/apache-workers.hcl --var workers=200 --against workers=40 \
#     --only target=slow --only keep_alive=Off

variable "workers" { default = 40 }
variable "repeats" { default = 1 }
variable "apache" { default = "/usr/sbin/apache2" }
variable "modules" { default = "/usr/lib/apache2/modules" }

base_url = "http://127.0.0.1:${server.port}"

target "small" { size = 1500 }

# It holds a worker for 200 ms and takes no CPU, like a page that waits for a database.
target "slow" { size = 1500 }

locals {
  page = format("%1500s", "")
}

server "apache" {
  files = {
    "www/small" = local.page
    "www/slow"  = local.page
    "httpd.conf" = templatefile("apache-workers.conf.tpl", {
      dir        = server.dir
      port       = server.port
      modules    = var.modules
      workers    = var.workers
      keep_alive = axis.keep_alive
    })
  }
  command   = [var.apache, "-f", "${server.dir}/httpd.conf", "-DFOREGROUND"]
  ready     = "http://127.0.0.1:${server.port}/small"
  error_log = "${server.dir}/error.log"
}

matrix "workers" {
  axis "keep_alive" { values = ["On", "Off"] }

  server      = "apache"
  duration    = "2s"
  concurrency = [20, 50, 100, 200]
  repeats     = var.repeats
  cooldown    = "250ms"
}
