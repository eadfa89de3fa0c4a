# Users who log in once, and then browse with their cookie and token.
#
#   benchmatrix run examples/login.hcl
#   benchmatrix report results/login/latest --view requests
#
# This starts an nginx of its own on loopback, which stands in for a shop and
# refuses requests without a login. It needs Debian's nginx package, and no
# privileges. For a real site, set base_url, drop the server, and read the users
# with csvdecode(file("users.csv")).

variable "duration" { default = "2s" }

base_url = "http://127.0.0.1:${server.port}"

target "shop" {
  data             = [for i in range(50) : { name = "user-${i}", password = "not-a-secret-${i}" }]
  cookies          = true
  follow_redirects = true

  # Each user keeps one row of data.
  step "login" {
    once    = true
    method  = "POST"
    url     = "/login"
    headers = { Content-Type = "application/json" }
    body    = jsonencode({ name = each.row.name, password = each.row.password })

    capture "token" { json = "auth.token" }
  }

  # One pass through the other steps counts as one request.
  step "account" {
    url         = "/account"
    expect_body = "Your orders"
  }

  # No cache has seen this URL before.
  step "item" {
    url     = "/api/item?fresh=${each.id}"
    headers = { Authorization = "Bearer ${captured.token}" }
  }
}

server "nginx" {
  files = {
    "nginx.conf" = <<-EOT
      daemon off;
      pid nginx.pid;
      events {}

      http {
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

          location = /login {
            add_header Set-Cookie "session=$request_id; HttpOnly";
            return 200 '{"auth": {"token": "$request_id"}}';
          }
          location = /account { return 302 /account/orders; }
          location = /account/orders {
            if ($cookie_session = "") { return 401; }
            return 200 "Your orders";
          }
          location = /api/item {
            if ($http_authorization != "Bearer $cookie_session") { return 403; }
            return 200 '{"id": "$arg_fresh"}';
          }
        }
      }
    EOT
  }
  command   = ["nginx", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  error_log = "${server.dir}/error.log"
}

matrix "shop" {
  server      = "nginx"
  duration    = var.duration
  concurrency = [10, 50]
}
