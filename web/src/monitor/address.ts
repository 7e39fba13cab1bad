import { useSearchParams } from "react-router";

export type Changes = Record<string, string | null | undefined>;

/** The query of the page's address, and a way to change some of its parts. An empty value removes its part. */
export function useAddress(): [URLSearchParams, (changes: Changes, options?: { replace: boolean }) => void] {
  const [query, setQuery] = useSearchParams();
  function change(changes: Changes, options?: { replace: boolean }) {
    // The router's copy lags behind when two changes come in quick succession.
    const next = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) {
      if (value) next.set(name, value);
      else next.delete(name);
    }
    setQuery(next, options);
  }
  return [query, change];
}

export const runsOf = (workflow: string) => `/runs?${new URLSearchParams({ workflow })}`;
export const stepIn = (run: string, step: string) => `/runs/${run}?${new URLSearchParams({ step })}`;
