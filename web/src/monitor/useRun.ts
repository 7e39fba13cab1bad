import { useEffect, useState } from "react";
import { ApiError, api, ask, type Schemas } from "../api/client";
import { openEvents } from "../api/events";
import { useUnlocks } from "../api/tickets";
import { isActive } from "../ui/status";

/** The server's page of log lines. A full one means that more follow, even if the run has ended. */
const LOG_PAGE = 5000;
const RECONNECT_MS = 2000;

export type LiveRun = { run: Schemas["Run"] | undefined; logs: Schemas["LogLine"][]; error: Error | null };

const NOTHING: LiveRun = { run: undefined, logs: [], error: null };

/** A run and its whole log, kept current until it has ended. */
export function useRun(id: string | undefined): LiveRun {
  const [state, setState] = useState({ id, live: NOTHING });
  const unlocks = useUnlocks();
  // biome-ignore lint/correctness/useExhaustiveDependencies: an unlock may reveal more of it
  useEffect(() => (id ? follow(id, (live) => setState({ id, live })) : undefined), [id, unlocks]);
  return state.id === id ? state.live : NOTHING;
}

/** Returns how to stop following. */
function follow(id: string, show: (live: LiveRun) => void): () => void {
  let live = NOTHING;
  let source: ReturnType<typeof openEvents> | undefined;
  let timer: number | undefined;
  let stopped = false;

  function disconnect() {
    source?.close();
    clearTimeout(timer);
  }

  function stop() {
    stopped = true;
    disconnect();
    document.removeEventListener("visibilitychange", connect);
  }

  function connect() {
    disconnect();
    // A browser opens only six connections to a server, so tabs in the background give theirs up.
    if (document.hidden && live.run) return;
    const address = `/api/v1/runs/${encodeURIComponent(live.run?.id ?? id)}/events`;
    source = openEvents(`${address}?after=${live.logs.at(-1)?.line ?? 0}`, {
      onData: (data) => receive(JSON.parse(data)),
      onLoss: explainLoss,
    });
  }

  function receive({ run, logs }: Schemas["Update"]) {
    live = { run, logs: logs.length ? live.logs.concat(logs) : live.logs, error: null };
    show(live);
    if (!isActive(run.status) && logs.length < LOG_PAGE) stop();
    else if (document.hidden) disconnect();
  }

  // An event stream does not say why it failed, and an ordinary request does.
  async function explainLoss() {
    disconnect();
    const error = await ask(api.GET("/api/v1/runs/{id}", { params: { path: { id } } })).then(
      () => null,
      (error: Error) => error,
    );
    if (stopped) return;
    live = { ...live, error };
    show(live);
    const status = error instanceof ApiError ? error.status : 0;
    // After a 401 it goes on, since the user can log in again over this page.
    if (status >= 400 && status < 500 && status !== 401) stop();
    else timer = window.setTimeout(connect, RECONNECT_MS);
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return stop;
}
