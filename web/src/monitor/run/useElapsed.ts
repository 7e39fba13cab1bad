import { useEffect, useState } from "react";
import type { Schemas } from "../../api/client";

/** The run's seconds, ticking on between updates. It counts from the server's figure, since clocks may differ. */
export function useElapsed({ seconds, finished_at }: Schemas["Run"]): number | null {
  const [ticked, setTicked] = useState(0);
  useEffect(() => {
    if (seconds == null || finished_at) return;
    const since = performance.now();
    const timer = setInterval(() => setTicked(seconds + (performance.now() - since) / 1000), 500);
    return () => clearInterval(timer);
  }, [seconds, finished_at]);
  return seconds == null || finished_at ? seconds : Math.max(seconds, ticked);
}
