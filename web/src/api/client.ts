import createClient from "openapi-fetch";
import type { components, paths } from "./schema";
import { ticketHeaders } from "./tickets";

export type Schemas = components["schemas"];

export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
    readonly problems: NonNullable<Schemas["Problem"]["problems"]> = [],
    /** Each `kind/name` whose password it takes. */
    readonly locked: string[] = [],
  ) {
    super(detail);
  }
}

export const lockedBy = (error: unknown) => (error instanceof ApiError ? error.locked : []);

export const api = createClient<paths>();

api.use({
  onRequest: ({ request }) => {
    for (const [name, value] of Object.entries(ticketHeaders())) request.headers.set(name, value);
  },
});

/** Elsewhere than at the login, a 401 means this. */
export const tellsEndedSession = ({ status, url }: Response) => status === 401 && !url.endsWith("/login");

/** The data of an answer. Anything else is thrown as an ApiError. */
export async function ask<Data>(call: Promise<{ data?: Data; error?: unknown; response: Response }>): Promise<Data> {
  const { data, error, response } = await call.catch((cause: unknown) => {
    throw cause instanceof TypeError ? new ApiError(0, "The server cannot be reached.") : cause;
  });
  if (response.ok) return data as Data;
  if (tellsEndedSession(response)) throw new ApiError(401, "Your session had ended. Try again once you are logged in.");
  const problem = error as Partial<Schemas["Problem"]> | undefined;
  throw new ApiError(
    response.status,
    problem?.detail ?? `The server answered ${response.status}.`,
    problem?.problems,
    problem?.locked,
  );
}
