"""Running a test. Like a preview it publishes nothing, leaves no run, and may show rows."""

import json
import os
from typing import Any

import msgspec

from towpath.access.secrets import variable
from towpath.definitions.document import Document
from towpath.definitions.testing import Expectation, Table, TestDocument, documents_of_tests
from towpath.definitions.yaml_text import as_typed
from towpath.errors import Invalid, NotFound, Problem, suggest
from towpath.jobs import StepReport
from towpath.node.drafts import Drafts
from towpath.node.node import Node
from towpath.node.operation import Call, operation
from towpath.node.operations.runs import ended
from towpath.node.requests import record_with_uploads
from towpath.planning.catalog import missing
from towpath.planning.plan import Plan
from towpath.planning.testing import TestPlan, plan_test, workflow_around
from towpath.store.runs import ACTIVE, RunRecord
from towpath.views.access import Role
from towpath.views.runs import FilePlace, RunRequest, Upload
from towpath.views.testing import RowDifference, TestRequest, TestResult

_LOG_LINES = 200


@operation("POST /tests", Role.DESIGNER)
async def run_test(call: Call, body: TestRequest) -> TestResult:
    """Run one test as a dry run, and compare what comes of it with what it expects."""
    node, document = call.node, _find_test(body)
    node.require_open()
    planned = plan_test(await _plan_subject(call, body, document), document)
    plan_id = node.store.runs.add_plan(planned.plan, shared=False)
    try:
        record = await record_with_uploads(
            call, plan_id, await node.spool.ask(_run_request, node, body, document, planned)
        )
        call.require_allowed(record)
        call.audit("test", f"workflow/{record.workflow}", document.name)
        record.trigger = "preview"
        run = node.engine.start(record)
        try:
            return await _judge(node, await ended(node, record.id), document, planned)
        finally:
            run.stop("cancelled", "Nobody waits for this test.", at_once=True)
            if (await ended(node, record.id)).status not in ACTIVE:
                node.store.runs.delete(record.id)
                node.spool.eventually(node.spool.remove, f"runs/{record.request.lineage}")
    finally:
        if not node.closing:
            node.store.runs.delete_plan(plan_id)


def _find_test(body: TestRequest) -> TestDocument:
    documents = {each.name: each for each in documents_of_tests(body.tests.text, body.tests.file)}
    if body.name not in documents:
        raise NotFound(f"There is no test '{body.name}'.{suggest(body.name, documents, noun='tests')}")
    if problems := documents[body.name].problems:
        raise Invalid(*problems)
    return documents[body.name]


async def _plan_subject(call: Call, body: TestRequest, document: TestDocument) -> Plan:
    test, drafts = document.test, Drafts(call)
    await drafts.add_sources(body.sources)
    if test.workflow:
        planner, _ = drafts.check()
        if not (workflow := planner.catalog.find("workflow", test.workflow)):
            raise Invalid(document.problem(("workflow",), missing(planner.catalog, "workflow", test.workflow)))
        return planner.plan(workflow)
    data = workflow_around(test) | {"name": f"test-{os.urandom(4).hex()}"}
    workflow = Document(data, drafts.base_of(body.tests), document.file, {(): document.lines.get(("service",), 1)})
    await drafts.add(workflow, body.tests.code)
    try:
        plan = drafts.check()[0].plan(workflow)
    except Invalid as error:
        raise Invalid(*(_in_the_test(each, document) for each in error.problems)) from None
    plan.workflow = test.name
    return plan


def _in_the_test(problem: Problem, document: TestDocument) -> Problem:
    """The workflow around a service is nowhere written, so its steps mean nothing to the reader."""
    if problem.file != document.file or problem.line != document.lines.get(("service",)):
        return problem
    key = problem.field.partition(".")[2]
    return Problem(problem.message, {"uses": "service", "from": "input"}.get(key, key), problem.file, problem.line)


def _run_request(node: Node, body: TestRequest, document: TestDocument, planned: TestPlan) -> RunRequest:
    test = document.test

    def place(step: str, table: Table) -> Upload | FilePlace:
        if not isinstance(table, str):
            upload = os.urandom(16).hex()
            node.spool.put(f"uploads/{upload}/{step[:50]}.json", msgspec.json.encode(table))
            return Upload(upload=upload)
        if table not in body.files:
            raise Invalid(document.problem((), f"The file {table} did not come with the test."))
        return body.files[table]

    files = {name: place(name, file) for name, file in test.files.items()}
    return RunRequest(
        params=test.params | {k: v.path if isinstance(v, FilePlace) else v.model_dump() for k, v in files.items()},
        inputs={step: place(step, table) for step, table in planned.tables.items()},
        secrets=body.secrets | {variable(name): value for name, value in test.secrets.items()},
        dry_run=True,
    )


async def _judge(node: Node, run: RunRecord, document: TestDocument, planned: TestPlan) -> TestResult:
    expect, result = document.test.expect, TestResult(name=document.name, file=document.file, passed=False)
    outcomes = (stage.outcome for stage in node.store.runs.stages(run.id).values())
    reports = {name: report for outcome in outcomes if outcome for name, report in outcome.steps.items()}
    if run.status != "completed":
        if not (expect.error and expect.error in (run.error or "")):
            instead = f", but not with '{expect.error}'" if expect.error else ""
            result.failures.append(f"The run failed{instead}: {run.error}")
    elif expect.error:
        result.failures.append(f"The run completed, and was expected to fail with '{expect.error}'.")
    else:
        if document.test.service:
            own = [
                report
                for name, report in reports.items()
                if name not in (*planned.tables, *planned.comparisons.values())
            ]
            result.failures += [f"The service did not run. {each.reason}" for each in own if each.status == "skipped"]
        for port, step in planned.comparisons.items():
            if step not in reports or reports[step].status != "completed":
                result.failures.append(f"There are no rows at '{port}', because a step on the way there is skipped.")
            elif key := reports[step].kept.get("difference"):
                difference = msgspec.json.decode(await node.spool.ask(node.spool.get, key))
                result.differences.append(RowDifference(step=port, **difference))
        result.failures += await node.spool.ask(
            _unmet_rejects, node, [reports[name] for name in planned.plan.steps if name in reports], expect
        )
    result.passed = not (result.failures or result.differences)
    if not result.passed:
        lines = node.store.logs.read(run.id, after=0, limit=5000, printed=True, step=None, search=None)
        result.log = [line.text for line in lines if line.printed][-_LOG_LINES:]
    return result


def _unmet_rejects(node: Node, reports: list[StepReport], expect: Expectation) -> list[str]:
    lines = (line for report in reports for key in report.rejects for line in node.spool.get(key).splitlines())
    count = sum(report.rejected for report in reports)
    if count != (wanted := expect.rejects if isinstance(expect.rejects, int) else len(expect.rejects)):
        first = f" The first: {next(lines).decode()}" if count else ""
        return [f"Rejected rows: {count:,}, and not {wanted:,}.{first}"]
    return (
        [
            f"Rejected row {number} is {line.decode()}, which does not fit {json.dumps(parts, ensure_ascii=False)}."
            for number, (parts, line) in enumerate(zip(expect.rejects, lines, strict=True), 1)
            if not _fits(parts, json.loads(line))
        ]
        if isinstance(expect.rejects, list)
        else []
    )


def _fits(wanted: Any, found: Any, key: str = "") -> bool:
    """Only the keys that are named count, and a part of the `reason` will do."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(k in found and _fits(v, found[k], k) for k, v in wanted.items())
    wanted, found = ("" if each is None else as_typed(each) for each in (wanted, found))
    return bool(wanted in found if key == "reason" else wanted == found)
