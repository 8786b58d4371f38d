from pathlib import Path


def test_sharing_snapshots_surveys_and_reported_reads(guarded):
    run = guarded(Path(__file__).with_name("check_cases.py").read_text(), "--prefixguard-all")
    run.assert_failed_only(*(test for test in run.failures if "fails" in test))
    for test, failure in run.failures.items():
        if failure:
            assert "PrefixChanged" in failure
            assert run.row(test, "origin").startswith("test_agent.py:")
            assert ("not-shared" in failure) == test.startswith(("test_returned", "test_sent"))
    assert "1 too short to be cached" in run.output
