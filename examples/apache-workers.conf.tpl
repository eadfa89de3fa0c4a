# Apache's configuration for apache-workers.hcl.
ServerRoot "${dir}"
DefaultRuntimeDir "${dir}"
PidFile httpd.pid
ErrorLog error.log
ServerName localhost
Listen 127.0.0.1:${port}
DocumentRoot "${dir}/www"

LoadModule mpm_prefork_module "${modules}/mod_mpm_prefork.so"
LoadModule authz_core_module "${modules}/mod_authz_core.so"
LoadModule env_module "${modules}/mod_env.so"
LoadModule ratelimit_module "${modules}/mod_ratelimit.so"

# These matter only if root starts it.
User #65534
Group #65534

ServerLimit ${workers}
MaxRequestWorkers ${workers}
KeepAlive ${keep_alive}

# Apache forks the whole pool as it starts, not as the load arrives, and keeps it.
StartServers ${workers}
MaxSpareServers ${workers}

# At 5 KiB a second, Apache sends 1 KiB, sleeps for 200 ms, and sends the rest.
<Location /slow>
  SetOutputFilter RATE_LIMIT
  SetEnv rate-limit 5
</Location>
