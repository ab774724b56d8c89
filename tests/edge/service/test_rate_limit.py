from edge.service.rate_limit import BURST_SIZE, LOG_INTERVAL_S, LogRateLimiter


def test_distinct_keys_get_one_burst_and_then_one_token_per_interval(clock):
    limiter = LogRateLimiter()

    results = [limiter.acquire_token(key) for key in range(2 * BURST_SIZE)]
    clock["uptime_s"] += LOG_INTERVAL_S

    assert results == [0] * BURST_SIZE + [None] * BURST_SIZE
    assert limiter.acquire_token("next") == BURST_SIZE
    assert limiter.acquire_token("another") is None
