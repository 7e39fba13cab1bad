import { useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import type { Position } from "../graph/layout";
import { canBind, DIRECTIONS, resourcesOf } from "./bindings";
import { portsOf, stepOfPort, stepsOf } from "./document";
import { type Blueprint, type WiredStep, Wiring } from "./edits";
import { arrange, graphOf, resourceId, resourceOf } from "./graph";
import type { Draft } from "./useDraft";

export type Item = { step: Blueprint } | { resource: string };
/** A free spot, or the step or port to follow. */
export type Place = { at: Position } | { behind: string | undefined };
export type Actions = ReturnType<typeof useActions>;

/** It outlives the editor, so steps can be pasted into another workflow. */
let clipboard: WiredStep[] = [];

/** What can be done on the canvas, and the little that the canvas knows besides the document. */
export function useActions(draft: Draft, services: Schemas["ServiceSpec"][]) {
  const [chosen, select] = useState<string[]>([]);
  const [loose, setLoose] = useState<string[]>([]);
  const [moved, setMoved] = useState(new Map<string, Position>());
  const [linking, setLinking] = useState<{ port: string; target: string }>();
  const [resourceDialog, setResourceDialog] = useState<{ name?: string }>();
  const graph = useMemo(() => graphOf(draft.outlined, loose), [draft.outlined, loose]);
  const byHand = graph.nodes.length > 0 && graph.nodes.every(({ id }) => moved.has(id));
  const positions = useMemo(() => (byHand ? moved : arrange(graph)), [byHand, moved, graph]);
  const selected = useMemo(() => {
    const present = new Set([...graph.nodes, ...graph.edges].map(({ id }) => id));
    return chosen.filter((id) => present.has(id));
  }, [chosen, graph]);
  const { steps } = draft.outlined.outline;
  const stepOf = (id: string) => steps.find((step) => step.id === id);
  const move = (places: [string, Position][]) => setMoved(new Map([...positions, ...places]));
  const keepOnCanvas = (name: string) => setLoose((names) => [...new Set([...names, name])]);

  function follow(wiring: Wiring, step: WiredStep, behind: string) {
    const spec = services.find(({ name }) => name === step.uses);
    const anchor = stepOf(stepOfPort(behind));
    const resource = resourceOf(behind);
    const port = anchor && portsOf(anchor).find((each) => each === behind || behind === anchor.id);
    if (resource && spec?.binds && "inputs" in Object(spec.settings.properties))
      wiring.bind(step.id, "inputs", resource);
    else if (resource && spec?.inputs?.length) step.from = [wiring.add({ uses: "read", with: { resource } }).id];
    else if (resource && "resource" in Object(spec?.settings.properties)) wiring.setResource(step.id, resource);
    else if (port && spec?.inputs?.length && spec.outputs?.join() === "" && spec.outputs.length)
      wiring.splice(step, port);
    else if (port && spec?.inputs?.length) step.from = [port];
    else if (anchor && !spec?.outputs?.length) step.after = [anchor.id];
  }

  async function add(item: Item, place: Place) {
    let id = "";
    const put = () => ("at" in place ? move([[id, place.at]]) : setMoved(new Map()));
    if ("resource" in item) {
      id = resourceId(item.resource);
      put();
      keepOnCanvas(item.resource);
    } else {
      await draft.rewire((wiring) => {
        const step = wiring.add(item.step);
        id = step.id;
        if ("behind" in place && place.behind) follow(wiring, step, place.behind);
        put();
      });
    }
    select([id]);
  }

  /** `port` is the handle that the link was drawn from. */
  function connect(source: string, port: string, target: string) {
    const [read, written] = [resourceOf(source), resourceOf(target)];
    const [from, to] = [stepOf(source), stepOf(target)];
    const givesRows = !!from?.ports.length;
    if (read) draft.rewire((wiring) => wiring.readResource(read, target));
    else if (written) draft.rewire((wiring) => wiring.writeResource(port, written));
    else if (givesRows && to?.most_inputs !== 0) draft.rewire((wiring) => wiring.feed(port, target));
    else if (to?.reads || (canBind(to, "inputs") && (givesRows || canBind(from, "outputs"))))
      setLinking({ port, target });
    else draft.rewire((wiring) => wiring.wait(source, target));
  }

  function remove(ids = selected) {
    const resources = ids.flatMap((id) => resourceOf(id) ?? []);
    const edges = graph.edges.filter(({ id }) => ids.includes(id));
    const uses = steps.flatMap((step) =>
      DIRECTIONS.flatMap((direction) =>
        resourcesOf(step, direction)
          .filter((name) => resources.includes(name))
          .map((name) => ({ id: step.id, direction, name })),
      ),
    );
    setLoose(loose.filter((name) => !resources.includes(name)));
    if (!edges.length && !uses.length && !ids.some(stepOf)) return;
    draft.rewire((wiring) => {
      for (const { id, direction, name } of uses) wiring.release(id, direction, name);
      for (const { source, target, data } of edges) {
        const resource = resourceOf(source) ?? resourceOf(target);
        const step = wiring.step(data?.kind === "output" ? source : target);
        if (resource) wiring.release(step.id, data?.kind === "output" ? "outputs" : "inputs", resource);
        if (resource && !resources.includes(resource)) keepOnCanvas(resource);
        if (data?.kind === "rows") step.from = step.from.filter((port) => port !== data.port);
        if (data?.kind === "wait") step.after = step.after.filter((id) => id !== source);
      }
      for (const id of ids.filter(stepOf)) wiring.remove(id);
    });
  }

  async function paste(copied = clipboard) {
    let ids: string[] = [];
    if (!copied.length) return;
    await draft.rewire((wiring) => {
      ids = wiring.paste(copied);
    });
    select(ids);
  }

  async function rename(id: string, name: string) {
    await draft.rewire((wiring) => {
      wiring.rename(id, name);
      const at = moved.get(id);
      if (at) move([[name, at]]);
      // Only one of the two is there at any time.
      select((ids) => (ids.includes(id) ? [...ids, name] : ids));
    });
  }

  function selectedSteps() {
    // What was just typed has no outline yet, and belongs in a copy all the same.
    const { document } = stepsOf(draft.document).length === steps.length ? draft : draft.outlined;
    return steps.length
      ? new Wiring({ ...draft.outlined, document }).steps.filter(({ id }) => selected.includes(id))
      : [];
  }

  return {
    graph,
    positions,
    byHand,
    selected,
    linking,
    resourceDialog,
    select,
    move,
    add,
    connect,
    remove,
    paste,
    rename,
    setLinking,
    setResourceDialog,
    append: (item: Item) => add(item, { behind: selected.at(-1) ?? steps.at(-1)?.id }),
    tidyUp: () => setMoved(new Map()),
    duplicate: () => paste(selectedSteps()),
    copy: () => {
      clipboard = selectedSteps();
    },
  };
}
