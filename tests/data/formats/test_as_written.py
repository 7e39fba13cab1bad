"""Tables that have no settings of their own are read without the doubts that a setting would have to settle."""

import pytest

DEFINITIONS = """
kind: service
name: copy
command: [cat]
stdin: csv
stdout: csv
---
kind: workflow
name: copied
steps:
  - {uses: input, with: {totals_row: keep, units_row: keep, decimal: "."}}
  - {uses: copy}
  - {uses: output}
"""


@pytest.mark.parametrize("table", ["a,n\nx,1\ny,2\nTotal,3\n", "a,n\n,kg\nx,1\ny,2\n", 'a,n\n"1,3",2.125\n'])
def test_the_output_of_a_program_and_what_a_test_expects(project, table):
    project.write("table.csv", table)
    project.write("copied.yaml", DEFINITIONS)
    project.write("t.test.yaml", "{kind: test, name: t, workflow: copied, input: table.csv, expect: {rows: table.csv}}")
    [result] = project.client.run_tests([project.folder])
    assert result.passed, result


@pytest.mark.parametrize(
    "subject", ["service: copy, input: table.csv", "workflow: copied, given: {input: table.csv, copy: table.csv}"]
)
def test_what_a_test_gives_in_place_of_no_source(project, subject):
    project.write("table.csv", "a,n\nx,1\ny,2\nTotal,3\n")
    project.write("copied.yaml", DEFINITIONS)
    project.write("t.test.yaml", f"{{kind: test, name: t, {subject}, expect: {{rows: table.csv}}}}")
    [result] = project.client.run_tests([project.folder])
    assert result.passed, result
