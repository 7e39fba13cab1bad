"""Task workflows."""

from towpath.definitions.workflow import Workflow
from towpath.home import SERVER
from towpath.node.operation import Call, moment, operation
from towpath.node.upkeep import install_tasks
from towpath.store.runs import SHIPPED_TASKS
from towpath.views.access import Role
from towpath.views.errors import Task


@operation("GET /tasks", Role.VIEWER)
async def list_tasks(call: Call) -> list[Task]:
    """The workflows with `mode: task`, each with its schedule and its latest run."""
    node, tasks = call.node, []
    if node.owner != SERVER:  # A server has done so at its start.
        install_tasks(node)
    node.library.refresh()
    paused = node.store.triggers.paused()
    for name in node.library.readable("workflow"):
        if isinstance(task := node.library.get("workflow", name).model, Workflow) and task.mode == "task":
            last = node.store.runs.last_started(name)
            tasks.append(
                Task(
                    name=name,
                    description=task.description,
                    shipped=name in SHIPPED_TASKS,
                    schedule=[trigger.cron for trigger in task.triggers if trigger.cron],
                    paused=name in paused,
                    last_run=last and last.id,
                    last_status=last and last.status,
                    last_at=moment(last.created_at) if last else None,
                )
            )
    return tasks
