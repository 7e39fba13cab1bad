from support import Project

PEOPLE = 'id,age\n1,30\n" ",-1\n3,-1\n4,\n5,old\n'


def test_each_bad_row_is_rejected_for_its_first_failure(project: Project) -> None:
    settings = {"required": ["ID"], "rules": {"born": "age >= 0"}}
    run = project.attempt([{"uses": "validate", "with": settings, "on_error": "reject"}], PEOPLE)
    assert project.read("out.csv") == "id,age\n1,30\n"
    rejects = project.rejects(run)
    assert [each["column"] for each in rejects] == ["id", "age", "age", "age"]
    for each, reason in zip(rejects, ["required", "breaks the rule 'born'", "is null or", "not a number"], strict=True):
        assert reason in each["reason"]


def test_a_broken_rule_fails_the_run(project: Project) -> None:
    error = project.error([{"uses": "validate", "with": {"rules": {"born": "age is null or age >= 0"}}}], PEOPLE)
    assert "column 'age': it breaks the rule 'born'" in error
