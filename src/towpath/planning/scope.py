"""Which look-ups a step may use."""

from collections.abc import Collection, Mapping

from towpath.definitions import attributes
from towpath.errors import Invalid, suggest
from towpath.planning.plan import PlannedParam
from towpath.planning.wiring import Vertex, unknown_step

NODE_KEYS = ("pseudonym_key",)


class LookupScope:
    def __init__(self, params: Mapping[str, PlannedParam], vertices: dict[str, Vertex]) -> None:
        self._params, self._vertices = params, vertices
        self.secrets: set[str] = set()
        self.refs: set[str] = set()

    def check(self, name: str, user: Vertex, *, items: bool) -> None:
        """Raise if the look-up names nothing. One that needs a step's result orders `user` after it."""
        match name.split("."):
            case ["params", param, *inner]:
                _among(param, list(self._params), "parameter")
                if inner and self._params[param].type not in ("object", "list"):
                    raise Invalid(f"The parameter '{param}' is a {self._params[param].type} and has no parts.")
            case ["secrets", secret]:
                self.secrets.add(secret)
            case ["refs", _, *_]:
                self.refs.add(name.removeprefix("refs."))
            case ["batch", attribute]:
                _among(attribute, attributes.BATCH, "batch attribute")
                if not any(vertex.written.uses == "collect" for vertex in self._vertices.values()):
                    raise Invalid("A batch is a file that `collect` takes, and this workflow has no such step.")
                if user.written.uses == "collect":
                    raise Invalid("`collect` is set up before there is a batch, so it cannot look one up.")
            case ["node", _]:
                check_node_key(name)
            case ["run", attribute]:
                _among(attribute, attributes.RUN, "run attribute")
            case ["workflow", attribute]:
                _among(attribute, attributes.WORKFLOW, "workflow attribute")
            case ["step", attribute]:
                _among(attribute, attributes.STEP_STATIC, "static step attribute")
                _fix(name, user, user)
            case ["steps", step, attribute] if step in self._vertices and attribute in attributes.STEP_STATIC:
                _fix(name, self._vertices[step], user)
            case ["steps", step, attribute]:
                if step not in self._vertices:
                    raise Invalid(unknown_step(step, self._vertices))
                if spec := self._vertices[step].spec:
                    _among(
                        attribute, [*attributes.STEP_DYNAMIC, *spec.reports, *attributes.STEP_STATIC], "step attribute"
                    )
                user.looks_up.add(step)
            case ["item", *_]:
                if not items:
                    raise Invalid("${item} exists only in the `params` of a `workflow` step with `for_each`.")
            case [root, *_]:
                _among(root, ("params", "secrets", "refs", "workflow", "run", "batch", "step", "steps"), "look-up")
                shape = "steps.ID.rows_out" if root == "steps" else f"{root}.NAME"
                raise Invalid(f"Write this look-up as ${{{shape}}}.")


def check_node_key(name: str) -> None:
    """The node's other keys sign its messages and open encrypted definitions, so nothing may look them up."""
    root, _, key = name.partition(".")
    if root == "node":
        _among(key, NODE_KEYS, "node key")


def _fix(name: str, subject: Vertex, user: Vertex) -> None:
    if user.planned and subject.planned:
        user.planned.statics[name] = subject.id if name.endswith(".id") else subject.planned.service


def _among(name: str, known: Collection[str], noun: str) -> None:
    if name not in known:
        raise Invalid(f"There is no {noun} '{name}'.{suggest(name, known, noun=noun + 's')}")
