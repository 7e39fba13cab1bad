import { useSyncExternalStore } from "react";

/** What stands for the passwords that were given. It is in this page's memory only, so a reload locks all again. */
const tickets = new Map<string, string>();
const listeners = new Set<() => void>();
let unlocks = 0;

export function keepTicket(subject: string, ticket: string) {
  tickets.set(subject, ticket);
  unlocks += 1;
  for (const listener of listeners) listener();
}

export const hasTickets = () => tickets.size > 0;

export const ticketHeaders = (): Record<string, string> =>
  hasTickets() ? { "Towpath-Unlock": [...tickets.values()].join(",") } : {};

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** It changes with each unlock, for what is not loaded as a query. */
export const useUnlocks = () => useSyncExternalStore(subscribe, () => unlocks);
