import { useMutation } from "@tanstack/react-query";
import { ApiError } from "../../api/client";
import { hasTickets, ticketHeaders } from "../../api/tickets";

/** Larger files are left to the browser, which streams them to disk. */
const MOST_BYTES_IN_MEMORY = 100e6;

/** Saves what an address gives. Unlike a plain link, it can say why not: an output may have expired. */
export function useDownload() {
  return useMutation({ mutationFn: download });
}

async function download(address: string) {
  const response = await fetch(address, { headers: ticketHeaders() });
  if (!response.ok) {
    const { detail, locked } = await response.json();
    throw new ApiError(response.status, detail, [], locked);
  }
  const name = decodeURIComponent(response.headers.get("Content-Disposition")?.split("UTF-8''")[1] ?? "");
  // A link cannot carry tickets.
  if (!hasTickets() && Number(response.headers.get("Content-Length")) > MOST_BYTES_IN_MEMORY) {
    await response.body?.cancel();
    return save(address, name);
  }
  saveContent(await response.blob(), name);
}

export function saveContent(content: BlobPart, name: string) {
  const copy = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  save(copy, name);
  setTimeout(() => URL.revokeObjectURL(copy), 60_000);
}

function save(href: string, name: string) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
