export const NEW_CONTRACT = "/contracts/new/chain";
export const RELEASES = "/transfers/releases";
export const contractAt = (name: string) => `/contracts/${encodeURIComponent(name)}`;
export const transferAt = (id: string) => `/transfers/${encodeURIComponent(id)}`;
