import { useDebouncedValue } from "@mantine/hooks";
import { useState } from "react";
import { useLocation, useNavigate, useNavigationType, useSearchParams } from "react-router";

export const TYPING_MS = 250;

type Changes = Record<string, string | null | undefined>;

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

/** A text that is kept in the address's query, so that it can be linked to and survives a reload. */
export function useAddressText(key: string): [string, (text: string) => void] {
  const { search } = useLocation();
  const typed = useNavigationType() === "REPLACE";
  const navigate = useNavigate();
  const inAddress = new URLSearchParams(search).get(key) ?? "";
  // The address changes a moment after each key, which is too late for a controlled input.
  const [text, setText] = useState(inAddress);
  const [seen, setSeen] = useState(inAddress);
  if (seen !== inAddress) {
    setSeen(inAddress);
    if (!typed) setText(inAddress);
  }
  const change = (next: string) => {
    setText(next);
    const query = new URLSearchParams(location.search);
    if (next) query.set(key, next);
    else query.delete(key);
    navigate({ search: query.toString() }, { replace: true });
  };
  return [text, change];
}

/** A field whose text is kept in the address. `wanted` follows it once the typing has paused. */
export function useFilter(key: string, label: string) {
  const [value, onChange] = useAddressText(key);
  const [wanted] = useDebouncedValue(value.trim(), TYPING_MS);
  return { wanted, field: { label, value, onChange } };
}
