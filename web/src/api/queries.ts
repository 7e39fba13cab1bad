import { notifications } from "@mantine/notifications";
import { MutationCache, QueryClient } from "@tanstack/react-query";
import { createElement } from "react";
import { Unlock } from "../encryption/Unlock";
import { ApiError, api, lockedBy, tellsEndedSession } from "./client";

export const SESSION = ["session"];

api.use({
  onResponse: ({ response }) => void (tellsEndedSession(response) && queries.invalidateQueries({ queryKey: SESSION })),
});

/** A change refreshes whatever is on screen. Its failure is a notification, unless it has `meta: { inline: true }`. */
export const queries: QueryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: (count, error) => count < 2 && error instanceof ApiError && [0, 503].includes(error.status) },
  },
  mutationCache: new MutationCache({
    onSuccess: () => void queries.invalidateQueries(),
    onError: (error, _variables, _context, mutation) => {
      if (mutation.meta?.inline) return;
      const locked = lockedBy(error);
      if (locked.length === 0)
        return void notifications.show({ color: "red", title: "That did not work", message: error.message });
      const id = `unlock ${locked}`;
      const message = createElement(Unlock, { locked, onUnlocked: () => notifications.hide(id) });
      notifications.show({ id, color: "gray", title: "Unlock it, then try again", message, autoClose: false });
    },
  }),
});
