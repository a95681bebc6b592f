"""Configs with hundreds of handlers, of every kind."""
from harness import EXEC, WARM, peak_concurrency

KINDS = [EXEC, WARM, f"{WARM}\nconcurrency = 2", f'{EXEC}\nmemory = "1024GiB"']
HANDLERS = "".join(f"[handlers.h{n}]\n{KINDS[n % len(KINDS)]}\n" for n in range(400))


def test_each_handler_is_offered_as_its_own_kind(site):
    site.configure(HANDLERS)
    site.work("--workers", 1)
    too_large = site.push({}, "h3")
    held = {"gate": "go"}
    site.push_many([{"handler": name, "payload": held} for name in ("h0", "h6", "h398") for _ in range(3)])
    site.wait_runs(1 + 2 + 2)
    site.push_many({"handler": f"h{n}", "payload": {}} for n in (4, 5, 9, 10, 100, 201, 396))
    site.open_gate("go")
    site.wait_counts(succeeded=9 + 7)
    assert [peak_concurrency([run for run in site.runs() if run.handler == name]) for name in ("h0", "h6")] == [1, 2]
    site.wait_reason(too_large, "memory")
