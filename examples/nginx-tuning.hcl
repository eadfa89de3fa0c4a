# What do worker_connections and worker_processes do for nginx?
#
#   benchmatrix run examples/nginx-tuning.hcl
#
# This starts an nginx of its own on loopback for each setting, and takes about
# a minute and a half. It needs Debian's nginx package, and no privileges.
# Then see what the second process was worth:
#
#   benchmatrix diff results/nginx-tuning/latest --by processes

variable "nginx" { default = "/usr/sbin/nginx" }

base_url = "http://127.0.0.1:${server.port}"

target "small" { size = 1500 }

server "nginx" {
  files = {
    "www/small" = format("%1500s", "")
    "nginx.conf" = templatefile("nginx-tuning.conf.tpl", {
      port        = server.port
      processes   = axis.processes
      connections = axis.connections
    })
  }
  command   = [var.nginx, "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  error_log = "${server.dir}/error.log"
}

matrix "tuning" {
  axis "connections" { values = [256, 2048] }
  axis "processes" { values = [1, 2] }

  server      = "nginx"
  duration    = "1500ms"
  concurrency = [50, 200, 800]
  repeats     = 4
  cooldown    = "250ms"

  # With too few worker_connections nginx drops requests, which this file is here to show.
  max_error_pct = cell.concurrency > axis.connections ? 100 : 0
}
