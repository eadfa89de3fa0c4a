# An access log, sent again at ten times its speed.
#
#   benchmatrix run examples/replay.hcl
#   benchmatrix report results/replay/latest --view requests
#
# replay.log is made up: 20 s of a small site, with a burst in the middle. This
# starts an nginx of its own on loopback to serve it. It needs Debian's nginx
# package, and no privileges. For a real site, set base_url, drop the server, and
# name its log, which may be gzipped.

variable "speed" { default = 10 }

base_url = "http://127.0.0.1:${server.port}"

target "monday" {
  replay {
    file  = "replay.log"
    speed = var.speed
  }
}

locals {
  sizes = { "index.html" = 5120, "style.css" = 2048, "app.js" = 20480, "logo.svg" = 1024, "products" = 8192 }
}

server "nginx" {
  files = merge({ for name, size in local.sizes : "www/${name}" => format("%${size}s", "") }, {
    "nginx.conf" = <<-EOT
      daemon off;
      pid nginx.pid;
      events {}

      http {
        access_log off;

        # The built-in folders are root's.
        client_body_temp_path body;
        fastcgi_temp_path fastcgi;
        proxy_temp_path proxy;
        scgi_temp_path scgi;
        uwsgi_temp_path uwsgi;

        server {
          listen 127.0.0.1:${server.port};
          root www;
        }
      }
    EOT
  })
  command   = ["nginx", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  error_log = "${server.dir}/error.log"
}

# The log sets the schedule. concurrency only caps the requests in flight.
matrix "replay" {
  server      = "nginx"
  concurrency = 20
}
