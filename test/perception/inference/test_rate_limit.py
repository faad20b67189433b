from fire_perception.inference.rate_limit import RateLimiter


def test_rate_limit_is_suspended_after_a_detection():
    limit = RateLimiter(5)
    assert sum(limit.should_process(index / 30) for index in range(60)) == 10
    limit.record_detection(2)
    assert all(limit.should_process(index / 30) for index in range(60, 200))
    assert sum(limit.should_process(index / 30) for index in range(240, 300)) == 10
