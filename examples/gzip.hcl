# What does gzip level 6 cost nginx, beside level 1?
#
#   benchmatrix run examples/gzip.hcl
#   benchmatrix run examples/gzip.hcl --var levels=4,5
#
# This keeps an nginx of its own up on loopback for each level, and alternates
# the load between them until the difference is sure, for 30 s at most. It needs
# Debian's nginx package, and no privileges. To test an edit to this file instead,
# such as another gzip_buffers, keep one level:
#
#   benchmatrix run examples/gzip.hcl --var levels=6 --against HEAD

variable "levels" { default = [1, 6] }

# Each instance gets a free port, so that both can be up at once.
base_url = "http://127.0.0.1:${server.port}"

target "page" {
  url     = "/page.html"
  headers = { Accept-Encoding = "gzip" }
}

server "nginx" {
  files = {
    # About 50 kB of markup.
    "www/page.html" = join("\n", [for i in range(1000) : "<li><a href=\"/item/${i * 7919 % 10007}\">Item number ${i}</a></li>"])

    "nginx.conf" = <<-EOT
      daemon off;
      pid nginx.pid;
      events {}

      http {
        gzip on;
        gzip_comp_level ${axis.gzip};

        access_log off;
        keepalive_requests 1000000;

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
  }
  command   = ["nginx", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  error_log = "${server.dir}/error.log"
}

matrix "gzip" {
  axis "gzip" { values = var.levels }

  server      = "nginx"
  duration    = "1s"
  concurrency = 10
  compare     = "gzip"
  repeats     = "auto"
}
