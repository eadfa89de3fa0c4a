//go:build linux

package main

import (
	"strings"

	"benchmatrix/internal/testbed"
)

const freshTarget = `url = "ORIGIN/small?id=${each.id}"`

// freshLua is the usual way to give wrk a fresh value in each URL.
const freshLua = `
local prefix, n = string.format("%08x", os.time()), 0
request = function()
  n = n + 1
  return wrk.format(nil, string.format("/small?id=%s%016x", prefix, n))
end
`

const loginTarget = `
  cookies = true
  step "login" {
    once = true
    url  = "ORIGIN/login"
    capture "token" { json = "token" }
  }
  step "page" {
    url     = "ORIGIN/small"
    headers = { Authorization = "Bearer ${captured.token}" }
  }
`

const loginLocation = `location = /login { add_header Set-Cookie "session=$request_id; Path=/; Max-Age=3600"; return 200 '{"token": "$request_id"}'; }`

func freshScenario() scenario {
	return scenario{
		name: "traffic-fresh", title: "1.5 kB, a fresh value in each URL", clients: []string{subject, wrk},
		measure: measureOverPlain(freshTarget, freshLua), metrics: []metric{cpuPerRequest, cpuOverPlain},
		compared: []ratio{{cpuPerRequest, []string{wrk}}},
	}
}

func loginScenario() scenario {
	return scenario{
		name: "traffic-login", title: "1.5 kB, with a user's cookie and token", clients: []string{subject},
		measure: measureOverPlain(loginTarget, ""), metrics: []metric{cpuPerRequest, cpuOverPlain},
	}
}

// measureOverPlain takes plain requests before and after, so that a drift of the machine cancels out.
func measureOverPlain(target, lua string) measurer {
	return func(t *trial, h *harness, c client) figures {
		cpu := func(target, lua string) float64 {
			origin := testbed.StartNginx(t, testbed.NginxOptions{Files: replySizes, NoAccessLog: true, Server: loginLocation}).URL
			l := load{url: origin + "/small", connections: connections, keepalive: true, target: strings.ReplaceAll(target, "ORIGIN", origin), lua: lua}
			return cost(h.runClient(t, c, l))[cpuPerRequest]
		}
		before, varied, after := cpu("", ""), cpu(target, lua), cpu("", "")
		return figures{cpuPerRequest: varied, cpuOverPlain: 2 * varied / (before + after)}
	}
}
