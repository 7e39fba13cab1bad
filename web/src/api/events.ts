import { hasTickets, ticketHeaders } from "./tickets";

type Handlers = { onData: (data: string) => void; onLoss: () => void };

/** Server-sent events. An EventSource sends no headers, so with tickets the stream is read by hand. */
export function openEvents(address: string, { onData, onLoss }: Handlers): { close: () => void } {
  if (!hasTickets())
    return Object.assign(new EventSource(address), {
      onmessage: (event: MessageEvent) => onData(event.data),
      onerror: onLoss,
    });
  const reading = new AbortController();
  const ended = () => void (reading.signal.aborted || onLoss());
  read(address, reading.signal, onData).then(ended, ended);
  return { close: () => reading.abort() };
}

async function read(address: string, signal: AbortSignal, onData: Handlers["onData"]) {
  const response = await fetch(address, { headers: ticketHeaders(), signal });
  if (!response.ok || !response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:") && !signal.aborted) onData(line.slice(5));
  }
}
