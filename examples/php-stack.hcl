# nginx in front of php-fpm, with poor values for six settings. Find better ones:
#
#   benchmatrix run examples/php-stack.hcl
#
# The first matrix shows what limits the stack today. The second ends, within five
# minutes in all, with the settings to use and a patch.
#
# It needs Debian's nginx and php-fpm packages, and no privileges. Both listen
# on loopback or in a folder of their own. docs/tuning.md walks through it.

variable "php_fpm" {
  default     = "php-fpm8.2"
  description = "The program, whose name ends in its version."
}

base_url = "http://127.0.0.1:${server.port}"

target "page" {
  url     = "/index.php"
  headers = { Accept-Encoding = "gzip" }
}

server "fpm" {
  files = {
    # Like an application: much code to load, a wait for a database, and 50 kB of markup.
    "library.php" = "<?php\n${join("\n", [for i in range(300) : "function item${i}($n) { return \"<li><a href='/item/$n'>Item number $n of kind ${i}</a></li>\\n\"; }"])}"
    "index.php"   = <<-EOT
      <?php
      require __DIR__ . '/library.php';
      usleep(20000);
      $page = '';
      for ($i = 0; $i < 800; $i++) $page .= ('item' . $i % 300)($i * 7919 % 10007);
      echo $page;
    EOT

    "php.ini" = <<-EOT
      opcache.enable = ${axis.opcache}
      ; These files are new at each start, and would not be cached for two seconds.
      opcache.file_update_protection = 0
    EOT

    "php-fpm.conf" = <<-EOT
      [global]
      error_log = ${server.dir}/error.log

      [www]
      listen = ${server.dir}/fpm.sock
      listen.mode = 0666
      pm = static
      pm.max_children = ${axis.children}
      pm.max_requests = ${axis.max_requests}
    EOT
  }
  command   = [var.php_fpm, "--nodaemonize", "--allow-to-run-as-root", "-c", "${server.dir}/php.ini", "-y", "${server.dir}/php-fpm.conf"]
  error_log = "${server.dir}/error.log"
}

server "nginx" {
  files = {
    "nginx.conf" = <<-EOT
      daemon off;
      pid nginx.pid;
      events {}

      http {
        gzip on;
        gzip_comp_level ${axis.gzip};

        access_log off;

        # The built-in folders are root's.
        client_body_temp_path body;
        fastcgi_temp_path fastcgi;
        proxy_temp_path proxy;
        scgi_temp_path scgi;
        uwsgi_temp_path uwsgi;

        server {
          listen 127.0.0.1:${server.port};
          keepalive_requests ${axis.keepalive_requests};

          location / {
            fastcgi_pass unix:${servers.fpm.dir}/fpm.sock;
            fastcgi_buffers ${axis.buffers} 4k;
            fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param SCRIPT_FILENAME ${servers.fpm.dir}$uri;
          }
        }
      }
    EOT
  }
  command   = ["nginx", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  error_log = "${server.dir}/error.log"
}

matrix "today" {
  server      = ["fpm", "nginx"]
  duration    = "2s"
  concurrency = [2, 10, 50]

  axis "children" { values = [5] }
  axis "opcache" { values = ["off"] }
  axis "max_requests" { values = [10] }
  axis "gzip" { values = [9] }
  axis "buffers" { values = [3] }
  axis "keepalive_requests" { values = [1] }
}

matrix "site" {
  server      = ["fpm", "nginx"]
  duration    = "1s"
  concurrency = 50
  warmup      = "100ms"
  budget      = "285s"

  # The first value of each axis is today's setting.
  axis "children" { values = [5, 10, 20, 40, 80] }
  axis "opcache" { values = ["off", "on"] }
  axis "max_requests" { values = [10, 100, 1000] }
  axis "gzip" { values = [9, 6, 3, 1] }
  axis "buffers" { values = [3, 8, 32] }
  axis "keepalive_requests" { values = [1, 10, 1000] }

  tune {
    maximize = result.rps
    require  = result.p99_ms < 500
  }
}
