"""queue push --jsonl."""
import json

import pytest

GOOD = '{"handler": "job"}\n'


def push_lines(site, lines, *flags, **how):
    return site.run("push", "--jsonl", "-", *flags, stdin=lines, **how)


def jobs_of(site, lines, *flags):
    return [site.job(id) for id in push_lines(site, lines, *flags).stdout.split()]


def test_payload_is_json_text_and_text_is_bytes(site, redis):
    jobs = jobs_of(site, r"""
        {"handler": "job", "payload": {"z": 12345678901234567890.10, "a": []}}
        {"handler": "job", "payload": "a\nb"}
        {"text": "a\nb\u0000\ud83d\ude00", "handler": "job"}
        {"handler": "job", "payload": null}
        {"handler": "job"}""")
    assert [job["payload"] for job in jobs] == [
        '{"z": 12345678901234567890.10, "a": []}', r'"a\nb"', "a\nb\0\U0001f600", "null", ""]


def test_a_file_saved_on_windows(site, redis):
    site.write("jobs.jsonl", '\ufeff{"handler": "job", "text": "a"}\r\n\r\n \t\r\n{"handler": "job", "text": "b"}\r\n')
    ids = site.run("push", "--jsonl", "jobs.jsonl").stdout.split()
    assert [site.job(id)["payload"] for id in ids] == ["a", "b"]


def test_options_as_a_data_frame_writes_them(site, redis):
    (job,) = jobs_of(site, '{"handler": "job", "cost": 5.0, "priority": "-3", "group": null, "delay": 90.5}')
    assert (job["cost"], job["priority"], job["group"], job["state"]) == (5, -3, None, "delayed")


def test_flags_are_the_defaults_of_every_line(site, redis):
    jobs = jobs_of(site, GOOD + '{"handler": "job", "queue": "own"}', "--queue", "flag")
    assert [job["queue"] for job in jobs] == ["flag", "own"]


def test_a_bad_line_is_named_and_nothing_is_pushed(site, redis):
    for line, complaint in [
        ('{"handler": "job"', "bad JSON"),
        ('["job"]', "an object"),
        ('{"payload": 1}', '"handler" is missing'),
        ('{"handler": 7}', "handler must be a string"),
        ('{"handler": "job", "priorty": 1}', 'did you mean "priority"'),
        ('{"handler": "job", "cost": 1, "cost": 2}', '"cost" is there twice'),
        ('{"handler": "job", "cost": 1.5}', "cost must be a whole number"),
        ('{"handler": "job", "payload": 1, "text": "a"}', "not both"),
        ('{"handler": "job", "queue": "a\\nb"}', "control character"),
        ('{"handler": "job", "payload": ' + "[" * 257 + "]" * 257 + "}", "256"),
    ]:
        outcome = push_lines(site, GOOD * 2000 + "\n" + line + "\n" + GOOD, status=2)
        assert "line 2002" in outcome.stderr and complaint in outcome.stderr and not outcome.stdout
    assert site.json("jobs") == []


def test_no_lines_is_no_error(site, redis):
    assert push_lines(site, "\n").stdout == ""


def test_a_long_pipe_gives_an_id_for_each_line_in_order(site, redis):
    count = 20_000
    ids = site.push_many({"payload": [n, "x" * 300], "queue": f"q{n % 3}"} for n in range(count))
    assert len(set(ids)) == count == site.status()["jobs"]["waiting"]
    for n in (0, 1, 2, 12_345, count - 1):
        assert json.loads(site.job(ids[n])["payload"])[0] == n


def test_the_largest_text_may_be_all_escapes(site, redis):
    (id,) = site.push_many([{"text": "\n" * (16 << 20)}])
    assert len(site.job(id)["payload"]) == 16 << 20


def test_the_ids_printed_before_a_refusal_were_pushed(site):
    site.configure("[queues.default]\nmax_waiting = 1500")
    outcome = push_lines(site, GOOD * 3000, status=3)
    assert outcome.stdout.split() == [job["id"] for job in site.json("jobs", "--limit", 3000)]
    assert len(outcome.stdout.split()) == 1500 and "line 1501" in outcome.stderr


def test_interleaved_lanes_keep_the_order_of_the_lines_up_to_a_refusal(site):
    site.configure("[queues.small]\nmax_waiting = 700")
    lines = [{"handler": "h", "payload": n, "queue": ["small", "large"][n % 2], "group": f"t{n % 7}", "cost": 1 + n % 3}
             | ({"unique": f"u{n}"} if n % 11 == 0 else {}) for n in range(2000)]
    outcome = push_lines(site, "".join(json.dumps(line) + "\n" for line in lines), status=3)
    ids = outcome.stdout.split()
    assert len(ids) == 1400 == site.status()["jobs"]["waiting"] and "line 1401" in outcome.stderr
    assert ids == sorted(set(ids))
    for n in (0, 1, 14, 22, 1399):
        job = site.job(ids[n])
        assert (job["payload"], job["group"], job["cost"]) == (str(n), f"t{n % 7}", 1 + n % 3)


def test_lines_that_each_need_a_new_lane_are_pushed_once_and_in_order(site):
    site.configure("[queues.default]\nmax_waiting = 1234")
    lines = "".join(json.dumps({"handler": "h", "group": f"t{n // 2}", "payload": n}) + "\n" for n in range(1500))
    outcome = push_lines(site, lines, status=3)
    ids = outcome.stdout.split()
    assert len(set(ids)) == 1234 == site.status()["jobs"]["waiting"] and "line 1235" in outcome.stderr
    assert [site.job(ids[n])["payload"] for n in (0, 201, 777, 1233)] == ["0", "201", "777", "1233"]


def test_a_lost_reply_pushes_nothing_twice(site, relay):
    relay.lose_reply_to(b"@lose@")
    ids = site.push_many({"text": "@lose@" if n == 1500 else "plain"} for n in range(3000))
    assert relay.lost == 1
    assert ids == [job["id"] for job in site.json("jobs", "--limit", 6000)]


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_ids_that_cannot_be_printed_leave_nothing_half_done(site, redis, redirection):
    outcome = push_lines(site, GOOD * 3000, under=["sh", "-c", f'"$@" {redirection}', "sh"], status=1)
    assert "3000 jobs" in outcome.stderr
    assert site.status()["jobs"]["waiting"] == 3000
