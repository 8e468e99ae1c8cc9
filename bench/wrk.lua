wrk.method = "POST"
wrk.body = assert(io.open(os.getenv("BODY_FILE"), "rb")):read("*a")

-- Without this function wrk builds its request once, which costs less.
if os.getenv("KEYED") == "true" then
  local sent = 0
  function request()
    sent = sent + 1
    wrk.headers["Idempotency-Key"] = "key-" .. sent
    return wrk.format()
  end
end

-- Requests, duration and p99 in nanoseconds, and failures.
function done(summary, latency)
  local e = summary.errors
  print(string.format("figures: %.0f %.0f %.0f %.0f", summary.requests, summary.duration * 1000,
    latency:percentile(99) * 1000, e.connect + e.read + e.write + e.status + e.timeout))
end
