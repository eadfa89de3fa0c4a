# nginx's configuration for nginx-tuning.hcl. Paths are relative to the server's folder.
daemon off;
pid nginx.pid;
error_log error.log warn;

worker_processes ${processes};
# Each connection may have a file open too.
worker_rlimit_nofile ${2 * connections};

events {
  worker_connections ${connections};
}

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
    # reuseport spreads the connections evenly over the workers.
    listen 127.0.0.1:${port} backlog=1024 reuseport;
    root www;
  }
}
