import { useState } from "react";
import { useLocation, useNavigate, useNavigationType } from "react-router";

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
