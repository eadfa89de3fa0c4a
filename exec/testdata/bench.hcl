# With no base_url, this measures the built-in server.
target "page" { size = "1.5kB" }

matrix "example" {
  requests    = 100
  concurrency = [1, 10]
  cooldown    = "10ms"
}
